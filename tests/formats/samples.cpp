#include "tests/formats/samples.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <protozero/pbf_writer.hpp>

#include "formats/load.h"
#include "trace/store/sqlite.h"

namespace gapscope::test {
namespace {

using namespace formats;

struct PlaneEvent {
  std::string name;
  int64_t offset_ns;
  int64_t duration_ns;
  std::vector<std::pair<std::string, std::string>> stats;
};
struct PlaneLine {
  int64_t id;
  std::string name;
  std::vector<PlaneEvent> events;
};

void add_plane(std::string& space, const std::string& name, const std::vector<PlaneLine>& lines) {
  using protozero::pbf_writer;
  std::vector<std::string> names;  // events and stats share their ids here
  const auto id_of = [&](const std::string& text) {
    names.push_back(text);
    return std::ssize(names);
  };
  pbf_writer root(space);
  pbf_writer plane(root, 1);
  plane.add_string(2, name);
  for (const PlaneLine& source : lines) {
    pbf_writer line(plane, 3);
    line.add_int64(1, source.id);
    line.add_string(2, source.name);
    line.add_int64(3, 1000);
    for (const PlaneEvent& each : source.events) {
      pbf_writer event(line, 4);
      event.add_int64(1, id_of(each.name));
      event.add_int64(2, each.offset_ns * 1000);
      event.add_int64(3, each.duration_ns * 1000);
      for (const auto& [key, value] : each.stats) {
        pbf_writer stat(event, 4);
        stat.add_int64(1, id_of(key));
        if (key == "correlation_id") {
          stat.add_uint64(3, std::stoul(value));
        } else if (key == "memcpy_details") {
          stat.add_int64(7, id_of(value));
        } else {
          stat.add_string(5, value);
        }
      }
    }
  }
  for (const uint32_t table : {4U, 5U}) {
    for (size_t i = 0; i < names.size(); ++i) {
      pbf_writer entry(plane, table);
      entry.add_uint64(1, i + 1);
      pbf_writer(entry, 2).add_string(2, names[i]);
    }
  }
}

}  // namespace

std::vector<std::string> kineto_records() {
  const auto record = [](std::string_view category, std::string_view name, bool on_device,
                         std::string_view start_us, std::string_view duration_us,
                         std::string_view args) {
    return fmt::format(
        R"({{"ph": "X", "cat": "{}", "name": "{}", {}, "ts": 4458676522{}, "dur": {}, "args": {{{}}}}})",
        category, name, on_device ? R"("pid": 2, "tid": 7)" : R"("pid": 40, "tid": 41)", start_us,
        duration_us, args);
  };
  return {
      record("user_annotation", "ProfilerStep#1", false, "100", "800", ""),
      record("python_function", "train.py(10): step", false, "110", "700", ""),
      record("python_function", "<built-in function linear>", false, "120", "90",
             R"("CallFrom": "train.py:14")"),
      record(
          "cpu_op", "aten::mm", false, "130.001", "60.5",
          R"("External id": 3, "Sequence number": 0, "Input Dims": [[2, 3], []], "Input type": ["c10::BFloat16", "Scalar"])"),
      record("cuda_runtime", "cudaLaunchKernel", false, "140", "10",
             R"("External id": 3, "correlation": 0)"),
      record(
          "kernel", "ampere_sgemm", true, "155", "300",
          R"("device": 2, "stream": 7, "correlation": 0, "grid": [8, 1, 1], "blocks per SM": 0.5)"),
      record("gpu_user_annotation", "ProfilerStep#1", true, "155", "310", ""),
      record("cuda_runtime", "cudaMemcpyAsync", false, "300", "170", R"("correlation": 9)"),
      record("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", true, "460", "2",
             R"("device": 2, "stream": 7, "correlation": 9, "bytes": 704)"),
      record(
          "cuda_sync", "Stream Wait Event", true, "480", "1",
          R"("device": 2, "stream": 7, "correlation": 11, "wait_on_stream": 20, "wait_on_cuda_event_record_corr_id": 10)"),
      R"({"ph": "i", "name": "[memory]", "pid": 40, "tid": 41, "ts": 4458676522135, "args": {"Bytes": 512,
          "Addr": 4096, "Total Allocated": 1536, "Total Reserved": 2048, "Device Type": 1, "Device Id": 2}})",
      R"({"ph": "M", "name": "process_name", "pid": 40, "tid": 0, "args": {"name": "python"}})",
      R"({"ph": "X", "cat": "Trace", "name": "span", "pid": "Spans", "tid": "Profiler", "ts": 1, "dur": 9})"};
}

std::string kineto_json(const std::vector<std::string>& records) {
  return fmt::format(
      R"({{"deviceProperties": [{{"id": 2, "name": "A100", "totalGlobalMem": 42297524224,
"computeMajor": 8, "computeMinor": 0, "numSms": 108}}], "distributedInfo": {{"rank": 3}},
"traceEvents": [
{}
], "env": {{"TOKEN": "hunter2"}}, "baseTimeNanoseconds": 1711964646000000001}})",
      fmt::join(records, ",\n"));
}

std::string xplane_bytes() {
  std::string space;
  add_plane(space, "/host:CPU",
            {{5,
              "python",
              {{"train", 0, 900, {{"step_num", "1"}}},
               {"$fit.py:7 update", 10, 800, {}},
               {"$pjit.py:250 cache_miss", 20, 700, {}},
               {"PjitFunction(update)", 30, 600, {}},
               {"PjitFunction(update)", 31, 598, {}},
               {"backend_compile", 40, 100, {}},
               {"algsimp", 50, 10, {}},
               {"$utils.py:3 check", 35, 110, {}},
               {"loop_add_fusion", 200, 10, {{"correlation_id", "4"}}}}}});
  add_plane(space, "/device:GPU:1",
            {{14,
              "Stream #14(Compute)",
              {{"add_kernel",
                220,
                50,
                {{"correlation_id", "4"},
                 {"kernel_details", "regs:8 grid:4,1,1 block:32,1,1"},
                 {"hlo_op", "add.1"}}},
               {"MemcpyD2H",
                280,
                5,
                {{"memcpy_details", "kind_src:device kind_dst:pinned size:64 dest:0"}}}}},
             {-559038737, "XLA Ops", {{"add.1", 220, 50, {}}}}});
  return space;
}

std::string nsys_bytes(const std::string& change) {
  const ScratchFolder folder;
  sqlite::Database(folder / "export", sqlite::Database::Mode::write).execute(R"sql(
    PRAGMA page_size = 512; PRAGMA synchronous = OFF;
    CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
    INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'ncclKernel'), (3, 'TOKEN=hunter2'),
      (4, 'forward');
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(nameId, start, end, globalTid, correlationId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1, 100, 110, 10 << 24 | 11, 5),
      (1, 101, 112, 20 << 24 | 21, 5);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, streamId, correlationId, globalPid,
      shortName);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (120, 170, 1, 7, 5, 20 << 24, 2);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY(start, end, deviceId, streamId, correlationId, globalPid,
      bytes, copyKind, srcKind, dstKind);
    INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (130, 131, 3, 7, 6, 10 << 24, 8, 1, 1, 2),
      (125, 126, 3, 9, 4, 10 << 24, 8, 1, 1, 2);
    CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT(deviceId, streamId, correlationId, globalPid, eventId);
    INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES (0, 8, 2, 10 << 24, 1), (0, 9, 7, 10 << 24, 1),
      (0, 8, 12, 10 << 24, 1);
    CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION(deviceId, streamId, correlationId, globalPid,
      eventId);
    INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (0, 7, 8, 10 << 24, 1),
      (0, 4294967295, 9, 10 << 24, 4294967295);
    CREATE TABLE NVTX_EVENTS(start, end, eventType, globalTid, text, textId);
    INSERT INTO NVTX_EVENTS VALUES (80, 200, 59, 10 << 24 | 11, NULL, 4),
      (90, 115, 59, 10 << 24 | 11, 'aten::mm, seq = 6, op_id = 9, sizes = [[2, 3], []]', NULL),
      (95, NULL, 34, 10 << 24 | 11, 'a mark', NULL);)sql" + change);
  return read_file(folder / "export");
}

std::string gzipped(std::string_view bytes) {
  const ScratchFolder folder;
  gzFile file = gzopen((folder / "packed").c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return read_file(folder / "packed");
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, testing::HasSubstr(std::string(from)));
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

Trace load_bytes(std::string_view bytes) {
  const ScratchFolder folder;
  Trace trace = load_trace(folder.write("input", bytes));
  EXPECT_EQ(broken_promise(trace), "");
  return trace;
}

std::string load_error(std::string_view bytes) {
  return input_error_of([&] { load_bytes(bytes); });
}

int64_t warning_count(const Trace& trace, std::string_view words) {
  int64_t total = 0;
  for (const auto& [message, count] : trace.capture.warnings) {
    if (message.find(words) != std::string::npos) total += count;
  }
  return total;
}

}  // namespace gapscope::test
