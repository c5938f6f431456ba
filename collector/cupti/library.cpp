#include "collector/cupti/library.h"

#include <algorithm>

#include "collector/core/settings.h"
#include "collector/core/symbols.h"
#include "collector/cupti/loaded_files.h"

namespace gapscope::collector::cupti {
namespace {

/// Where pip and toolkits put libcupti, the program's own installation first. The empty entry
/// leaves the search to the dynamic linker.
std::vector<std::string> folders_to_search(const std::string& runtime) {
  std::vector<std::string> folders;
  const auto add = [&](const std::string& root, std::initializer_list<const char*> below) {
    for (const char* part : below) {
      if (std::ranges::count(folders, root + part) == 0) folders.push_back(root + part);
    }
  };
  if (const size_t slash = runtime.rfind('/'); slash != std::string::npos) {
    add(runtime.substr(0, slash), {"/", "/../../cuda_cupti/lib/", "/../extras/CUPTI/lib64/"});
  }
  for (const std::string& path : loaded_files()) {
    for (const std::string_view packages : {"/site-packages/", "/dist-packages/"}) {
      if (const size_t at = path.rfind(packages); at != std::string::npos) {
        add(path.substr(0, at + packages.size()), {"nvidia/cu13/lib/", "nvidia/cuda_cupti/lib/"});
      }
    }
  }
  folders.emplace_back();
  for (const char* toolkit :
       {environment_value("CUDA_HOME"), environment_value("CUDA_PATH"), "/usr/local/cuda"}) {
    if (toolkit != nullptr) add(toolkit, {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"});
  }
  return folders;
}

void* open_library(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) dlerror();  // or the host's next dlerror() would report our miss
  return handle;
}

/// Told by a function that came with 13.0, since asking the driver from inside cuInit could hang.
bool driver_supports_cuda_13() {
  void* driver = open_library(loaded_file("libcuda.so"));
  void* function = nullptr;
  return driver != nullptr && find_symbol(driver, "cuCtxGetDevice_v2", function);
}

void* search() {
  // Two copies in one process would fight over the driver.
  if (const std::string loaded = loaded_file("libcupti.so"); !loaded.empty()) {
    return open_library(loaded);
  }
  // A runtime that is linked statically does not tell its major version, so either will do.
  const std::string runtime = loaded_file("libcudart.so.");
  for (const std::string& folder : folders_to_search(runtime)) {
    for (const std::string major : {".so.13", ".so.12"}) {
      if (!runtime.empty() && runtime.find(major) == std::string::npos) continue;
      if (major == ".so.13" && !driver_supports_cuda_13()) continue;
      if (void* handle = open_library((folder + "libcupti").append(major))) return handle;
    }
  }
  return nullptr;
}

/// Returns the name of a needed function that is missing, or null.
const char* find_functions(void* handle, Library& library) {
  const char* missing = nullptr;
  const auto need = [&](const char* name, auto& function) {
    if (!find_symbol(handle, name, function)) missing = name;
  };
  need("cuptiGetVersion", library.get_version);
  need("cuptiGetTimestamp", library.get_timestamp);
  need("cuptiGetCallbackName", library.get_callback_name);
  need("cuptiSubscribe", library.subscribe);
  need("cuptiUnsubscribe", library.unsubscribe);
  need("cuptiEnableCallback", library.enable_callback);
  need("cuptiSetThreadIdType", library.set_thread_id_type);
  need("cuptiActivitySetAttribute", library.set_attribute);
  need("cuptiActivityRegisterCallbacks", library.register_callbacks);
  need("cuptiActivityEnable", library.enable);
  need("cuptiActivityDisable", library.disable);
  need("cuptiActivityFlushAll", library.flush_all);
  need("cuptiActivityGetNextRecord", library.get_next_record);
  need("cuptiActivityGetNumDroppedRecords", library.get_dropped_records);
  need("cuptiFinalize", library.finalize);
  find_symbol(handle, "cuptiActivityEnableAndDump", library.enable_and_dump);
  find_symbol(handle, "cuptiActivityEnableRuntimeApi", library.enable_runtime_call);
  find_symbol(handle, "cuptiActivityEnableDriverApi", library.enable_driver_call);
  find_symbol(handle, "cuptiActivityEnableCudaEventDeviceTimestamps",
              library.enable_event_timestamps);
  return missing;
}

}  // namespace

std::string load_library(Library& library) {
  const char* chosen = environment_value("GAPSCOPE_CUPTI");
  const bool is_chosen = chosen != nullptr && *chosen != '\0';
  void* handle = is_chosen ? open_library(chosen) : search();
  if (handle == nullptr) {
    return is_chosen ? "GAPSCOPE_CUPTI names no library that can be loaded"
                     : "libcupti was not found (install nvidia-cuda-cupti, or "
                       "nvidia-cuda-cupti-cu12 for CUDA 12, or set GAPSCOPE_CUPTI to its path)";
  }
  link_map* file = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&file)) == 0) library.path = file->l_name;
  // CUPTI 13.2 overflows the stack, instead of failing, when it cannot use the driver.
  void* came_with_13 = nullptr;
  if (find_symbol(handle, "cuptiSubscribe_v2", came_with_13) && !driver_supports_cuda_13()) {
    return library.path + " is from CUDA 13, which this driver does not support";
  }
  const char* missing = find_functions(handle, library);
  return missing != nullptr ? library.path + " lacks " + missing : "";
}

}  // namespace gapscope::collector::cupti
