#include "collector/jax/functions.h"

#include <algorithm>
#include <utility>

#include "collector/core/spool_file.h"

namespace gapscope::collector::jax {
namespace {

struct Entry {
  Object* address = nullptr;
  Object* weak_reference = nullptr;
  uint64_t generation = 0;
  Function function{.most_kernels = 0};  // all zeros, which take no room in the library
};

Object* describer = nullptr;
const SpoolFile* asked_for_spool = nullptr;
uint64_t generation = 0;
constinit std::array<Entry, 1024> entries;

Entry& entry_for(Object* function) {
  return entries[(address_of(function) * 0x9e3779b97f4a7c15U >> 32U) % entries.size()];
}

Function ask_about(Object* function, bool is_first) {
  Function described;
  const Reference answer(objects.object_call_function(describer, "Oi", function, is_first ? 1 : 0));
  const char* name = "a jitted function";
  int is_compiled_call = 0;
  int is_called = 0;
  int is_heavy = 0;
  int has_backward = 0;
  if (answer &&
      api()->arg_parse_tuple(answer.get(), "sppplplll", &name, &is_compiled_call, &is_called,
                             &is_heavy, &described.most_kernels, &has_backward,
                             &described.largest_footprint_bytes, &described.least_footprint.bytes,
                             &described.least_footprint.temporary_bytes) == 0) {
    discard_error();
  }
  const std::string_view text = std::string_view(name).substr(0, described.name_text.size());
  std::ranges::copy(text, described.name_text.begin());
  described.name_bytes = static_cast<uint32_t>(text.size());
  described.role = is_compiled_call != 0 ? Role::compiled_call : Role::none;
  if (is_called != 0)
    described.scope_role = has_backward != 0 ? Role::training_call : Role::compiled_call;
  described.is_heavy = is_heavy != 0;
  return described;
}

}  // namespace

void describe_functions_with(Object* describe) { replace_reference(describer, describe); }

Function look_up(Object* function) {
  const SpoolFile* spool = current_spool.load(std::memory_order_relaxed);
  const bool is_first = std::exchange(asked_for_spool, spool) != spool;
  if (is_first) mark_functions_outdated();
  Entry& entry = entry_for(function);
  if (entry.address == function && entry.generation == generation &&
      Reference(objects.object_call_no_args(entry.weak_reference)).get() == function) {
    return entry.function;
  }
  const uint64_t asked_in = generation;
  Function described = ask_about(function, is_first);
  if (python::was_interrupted()) described = ask_about(function, is_first);
  if (const Reference weak(objects.weakref_new_ref(function, nullptr)); weak) {
    replace_reference(entry.weak_reference, weak.get());
    entry = {function, weak.get(), asked_in, described};
  }
  return described;
}

const Function* recall(Object* function) {
  const Entry& entry = entry_for(function);
  if (entry.address != function) look_up(function);
  return entry.address == function ? &entry.function : nullptr;
}

bool is_known_as_heavy(Object* function) {
  const Entry& entry = entry_for(function);
  return entry.address == function && entry.function.is_heavy;
}

int64_t largest_known_footprint(Object* function) {
  const Entry& entry = entry_for(function);
  return entry.address == function ? entry.function.largest_footprint_bytes : 0;
}

void mark_functions_outdated() { ++generation; }

}  // namespace gapscope::collector::jax
