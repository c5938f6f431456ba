#include "collector/jax/census.h"

#include <unordered_map>
#include <utility>
#include <vector>

#include "collector/core/hashing.h"
#include "collector/core/monitor.h"
#include "collector/core/session.h"
#include "collector/core/spool_file.h"
#include "collector/jax/array_objects.h"
#include "collector/jax/census_pace.h"
#include "collector/jax/uploaded_arrays.h"
#include "trace/spool/host.h"

namespace gapscope::collector::jax::census {
namespace {

Object* taker = nullptr;
/// Python may switch threads during a census, or run a finalizer that calls JAX.
bool is_taking = false;
constinit CensusPace pace;
const SpoolFile* paced_spool = nullptr;
std::atomic<int64_t> due_ns{INT64_MAX};

[[gnu::tls_model("initial-exec")]] thread_local Footprint compiled_footprint;

/// What came before a census.
struct Occasion {
  const Dispatch* call = nullptr;
  Object* result = nullptr;
  Footprint footprint;
  bool is_first_run = false;
  std::string_view name;
  Object* first_result = nullptr;  // tells the devices that a program ran on
};

/// Which of a function's programs a call runs: the one that an equal call compiled.
class Footprints {
 public:
  void add(const CallIdentity& call, Footprint footprint) {
    if (known_.size() >= kMostKnown) known_.clear();
    known_[hash_combine(call.shapes, call.others)] = footprint;
    // The other arguments may be numbers that differ at each call, or static ones that matter.
    Footprint& least = known_.try_emplace(call.shapes, footprint).first->second;
    least = {std::min(least.bytes, footprint.bytes),
             std::min(least.temporary_bytes, footprint.temporary_bytes)};
  }

  [[nodiscard]] Footprint of(const CallIdentity& call, const Function& function) const {
    auto found = known_.find(hash_combine(call.shapes, call.others));
    if (found == known_.end()) found = known_.find(call.shapes);
    return found != known_.end() ? found->second : function.least_footprint;
  }

 private:
  static constexpr size_t kMostKnown = 16384;
  std::unordered_map<uint64_t, Footprint> known_;
};

Footprints& footprints() {
  static auto* all = new Footprints();
  return *all;
}

bool may_take() {
  if (taker == nullptr || is_taking || !is_recording()) return false;
  const SpoolFile* spool = current_spool.load(std::memory_order_relaxed);
  if (std::exchange(paced_spool, spool) != spool) {
    pace = {};
    due_ns.store(0, std::memory_order_relaxed);
  }
  return !recording_is_paused.load(std::memory_order_relaxed);
}

void advance() { pace.advance(spool::now_ns(), array_objects::count()); }

void charge(int64_t cost_ns) {
  if (Thread* thread = this_thread()) thread->cost.background_ns.add(cost_ns);
}

/// A new tuple of those among the arguments and results, or null.
Object* large_arrays_of(const Occasion& occasion) {
  constexpr int64_t kLargeArrayBytes = int64_t{256} << 10U;
  Leaves leaves(Leaves::Listing::all_arrays);
  leaves.add(occasion.result);
  if (occasion.call != nullptr) add_arguments(*occasion.call, leaves);
  std::vector<Object*> large;
  for (const FoundArray& found : leaves.listed()) {
    if (array_objects::rough_bytes(found.array) >= kLargeArrayBytes) large.push_back(found.array);
  }
  return python::tuple_of(large);
}

struct Taken {
  int64_t cost_ns = 0;
  int64_t bytes = 0;
};

/// Like a Dispatch, it holds nothing with a destructor while Python runs.
Taken take(CensusExtent extent, const Occasion& occasion) {
  const int64_t start_cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  is_taking = true;
  // As bytes, since a long name may have been cut inside a character.
  std::array<char, sizeof(Function::name_text) + 1> name{};
  occasion.name.copy(name.data(), name.size() - 1);
  Object* answer = objects.object_call_function(
      taker, "NylO",
      extent == CensusExtent::glance ? large_arrays_of(occasion) : python::new_none(), name.data(),
      occasion.footprint.temporary_bytes,
      occasion.first_result != nullptr ? occasion.first_result : api()->none);
  Taken taken;
  if (answer == nullptr) {
    discard_error();
  } else if (answer != api()->none) {
    taken.bytes = api()->long_as_long(answer);
  } else if (is_recording()) {
    taker = nullptr;  // it has failed for good
  }
  api()->dec_ref(answer);
  is_taking = false;
  taken.cost_ns =
      std::min(spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns, pace.most_cost_ns());
  charge(taken.cost_ns);
  return taken;
}

void consider(const Occasion& occasion) {
  if (!may_take()) return;
  advance();
  if (occasion.call != nullptr && occasion.call->compiled) pace.note_compile();
  const int64_t bytes = occasion.footprint.bytes;
  if (const CensusExtent extent = pace.after_allocating(bytes, occasion.is_first_run);
      extent == CensusExtent::full || (!pace.admits_regular() && extent == CensusExtent::glance)) {
    const Taken taken = take(extent, occasion);
    pace.pay_for_large(extent, bytes, taken.cost_ns, taken.bytes);
  } else if (pace.admits_regular()) {
    const Taken taken = take(CensusExtent::full, occasion);
    pace.pay_for_regular(taken.cost_ns, taken.bytes);
  }
  due_ns.store(taker != nullptr ? pace.due_ns() : INT64_MAX, std::memory_order_relaxed);
}

CallIdentity identify(const Dispatch& call, const Function& function, Object* result) {
  Leaves arguments;
  Leaves results;
  add_arguments(call, arguments);
  results.add(result);
  return identity_of(call, function, arguments, results);
}

[[gnu::noinline]] void look_at(const Dispatch& call, Object* result,
                               std::optional<CallIdentity> identity, bool is_wanted) {
  const Function function =
      call.described && !call.compiled ? *call.described : look_up(call.function);
  if (!identity) {
    const int64_t start_ns = spool::now_ns();
    identity = identify(call, function, result);
    const int64_t cost_ns = spool::now_ns() - start_ns;
    pace.pay_for_search(cost_ns);
    charge(cost_ns);
  }
  Occasion occasion{.call = &call,
                    .result = result,
                    .is_first_run = call.compiled,
                    .name = function.name(),
                    .first_result = identity->first_result};
  if (identity->first_result != nullptr) {
    if (call.compiled) footprints().add(*identity, std::exchange(compiled_footprint, {}));
    occasion.footprint = footprints().of(*identity, function);
  }
  if (is_wanted || pace.is_large(occasion.footprint.bytes, false)) consider(occasion);
}

}  // namespace

void drive_with(Object* take, Object* array_type) {
  array_objects::set_type(array_type);
  replace_reference(taker, take);
  due_ns.store(0, std::memory_order_relaxed);
}

void note_footprint(Footprint footprint) { compiled_footprint = footprint; }

bool is_due(int64_t now_ns) { return now_ns >= due_ns.load(std::memory_order_relaxed); }

void after_call(const Dispatch& call, Object* result, const std::optional<CallIdentity>& identity) {
  // Inside another call, this one is usually being traced.
  if (call.compiled ? taker == nullptr : call.outer != nullptr || !may_take()) return;
  const bool is_wanted = call.compiled || is_due(call.start_ns);
  if (!is_wanted) {
    const int64_t most_bytes = largest_known_footprint(call.function);
    if (!pace.is_large(most_bytes, false)) return;
    if (!identity) {
      advance();
      if (!pace.admits_search(most_bytes)) return;
    }
  }
  if (is_recording()) look_at(call, result, identity, is_wanted);
}

void after_upload(Object* result, int64_t bytes, int64_t now_ns) {
  if (!may_take()) return;
  // A large upload too may return at once.
  if (bytes == 0) bytes = array_objects::rough_bytes(result);
  if (is_due(now_ns) || pace.is_large(bytes, false))
    consider({.result = result, .footprint = {.bytes = bytes}});
}

void after_wait(int64_t now_ns) {
  if (is_due(now_ns) && current_dispatch == nullptr) consider({});
}

void take_last() {
  if (!may_take()) return;
  advance();
  if (pace.admits_last()) take(CensusExtent::full, {});
}

}  // namespace gapscope::collector::jax::census
