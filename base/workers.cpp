#include "base/workers.h"

#include <sched.h>

#include <fmt/format.h>
#include <charconv>
#include <thread>

#include "base/error.h"

namespace gapscope::inline base {

size_t worker_count() {
  const char* value = std::getenv("GAPSCOPE_THREADS");
  if (value == nullptr || *value == '\0') {
    cpu_set_t allowed{};
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0
               ? static_cast<size_t>(CPU_COUNT(&allowed))
               : std::thread::hardware_concurrency();
  }
  const std::string_view text = value;
  size_t count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count == 0)
    throw InputError(fmt::format("GAPSCOPE_THREADS is \"{}\"; give a whole number above 0", text));
  return count;
}

}  // namespace gapscope::inline base
