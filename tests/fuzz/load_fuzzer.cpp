// Any bytes must give an InputError, or a sound trace that survives an export.
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "formats/load.h"
#include "formats/perfetto/perfetto.h"
#include "tests/support/traces.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace gapscope;
  using namespace formats;
  // The script runs this in a scratch folder.
  const std::string path = fmt::format("input-{}", getpid());
  std::ofstream(path, std::ios::binary) << std::string_view(data, size);
  Trace trace;
  try {
    trace = load_trace(path);
  } catch (const InputError&) {
    return 0;
  }
  if (const std::string fault = test::broken_promise(trace); !fault.empty()) {
    throw std::logic_error(fault);
  }
  if (trace.events.empty()) return 0;
  export_perfetto(trace, path);
  const Trace again = load_trace(path);
  if (test::contents(again) != test::contents(trace) || again.memory != trace.memory) {
    throw std::logic_error("the export reads back differently");
  }
  return 0;
}
