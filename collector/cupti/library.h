// The program's libcupti: finding it, and the functions that we call.
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include <string>

namespace gapscope::collector::cupti {

// Values of cuptiGetVersion.
constexpr uint32_t kVersion12_0 = 18;
constexpr uint32_t kVersion12_6 = 24;
constexpr uint32_t kVersion12_8 = 26;
constexpr uint32_t kVersion12_9 = 27;
constexpr uint32_t kVersion13_0 = 130000;
constexpr uint32_t kVersion13_3 = 130300;  // the first whose headers we have not seen
constexpr uint32_t kVersion14_0 = 140000;

struct Library {
  std::string path;
  uint32_t version = 0;

  decltype(&cuptiGetVersion) get_version;
  decltype(&cuptiGetTimestamp) get_timestamp;
  decltype(&cuptiGetCallbackName) get_callback_name;
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiUnsubscribe) unsubscribe;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiSetThreadIdType) set_thread_id_type;
  decltype(&cuptiActivitySetAttribute) set_attribute;
  decltype(&cuptiActivityRegisterCallbacks) register_callbacks;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityFlushAll) flush_all;
  decltype(&cuptiActivityGetNextRecord) get_next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) get_dropped_records;
  decltype(&cuptiFinalize) finalize;

  // Null in older releases.
  decltype(&cuptiActivityEnableAndDump) enable_and_dump;
  decltype(&cuptiActivityEnableRuntimeApi) enable_runtime_call;
  decltype(&cuptiActivityEnableDriverApi) enable_driver_call;
  decltype(&cuptiActivityEnableCudaEventDeviceTimestamps) enable_event_timestamps;
};

/// Whether detaching has passed on a GPU with this release. Only then is it a default.
inline bool is_detaching_tried(const Library& library) {
  return library.version >= kVersion13_0 && library.version < kVersion13_3;
}

/// Loads libcupti but calls none of it. Returns why that failed, or an empty string.
std::string load_library(Library& library);

}  // namespace gapscope::collector::cupti
