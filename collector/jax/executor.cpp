#include "collector/jax/executor.h"

#include <algorithm>
#include <numeric>

#include "collector/core/stream.h"
#include "trace/spool/host.h"

namespace gapscope::collector::jax::executor {
namespace {

using State = spool::XlaProgressRecord::State;

constexpr size_t kPieceBytes = size_t{16} << 10U;
constexpr size_t kMostMessageBytes = size_t{32} << 20U;
/// XLA makes a caller wait rather than queue more runs than this.
constexpr size_t kMostQueuedRuns = 32;

constinit Stream stream;

struct Queued {
  int64_t kernels;
  bool is_heavy;
};

/// Weak references to results of the latest run: strong ones would keep memory from the program.
std::array<Object*, 2> watched{};
/// The latest runs since the executor was last seen idle, as a ring.
std::array<Queued, kMostQueuedRuns + 1> queue{};
size_t runs_since_idle = 0;
uint64_t programs = 0;

std::span<const Queued> queued() {
  return std::span(queue).first(std::min(runs_since_idle, queue.size()));
}

/// A result may be an argument passed through, so one that is ready does not speak for the other.
std::optional<bool> are_ready(std::array<Object*, 2> arrays) {
  const auto ask = [](Object* array) {
    return array != nullptr && array != api()->none ? is_ready(array) : std::nullopt;
  };
  const std::optional<bool> first = ask(arrays[0]);
  if (first == false || arrays[1] == arrays[0]) return first;
  const std::optional<bool> last = ask(arrays[1]);
  return last ? last : first;
}

std::optional<bool> latest_has_finished() {
  if (watched[0] == nullptr || watched[1] == nullptr) return {};
  const Reference first(objects.object_call_no_args(watched[0]));
  const Reference last(objects.object_call_no_args(watched[1]));
  return are_ready({first.get(), last.get()});
}

void note(int64_t time_ns, State state) {
  stream.append(spool::XlaProgressRecord{.time_ns = time_ns, .state = state});
  if (state == State::finished || state == State::just_finished) runs_since_idle = 0;
}

/// Returns how much of it the recorder is to expect.
size_t append_message(std::string_view message) {
  if (message.size() > kMostMessageBytes) return 0;
  for (size_t at = 0; at < message.size(); at += kPieceBytes) {
    const std::string_view piece = message.substr(at, kPieceBytes);
    stream.append(spool::XlaPieceRecord{.bytes = piece.size()}, piece);
  }
  return message.size();
}

}  // namespace

bool is_busy() { return runs_since_idle > 0; }
bool is_busy_for_long() { return std::ranges::any_of(queued(), &Queued::is_heavy); }

int64_t queued_kernels() {
  return std::accumulate(queued().begin(), queued().end(), int64_t{0},
                         [](int64_t sum, const Queued& run) { return sum + run.kernels; });
}

void add_run(spool::XlaRunRecord run, const Function& function, const Leaves& results,
             bool even_if_finished) {
  if (!is_watched) return;
  const bool finished = are_ready(results.outer_arrays()) != false;
  if (finished && !even_if_finished) return;
  run.finished = finished ? 1 : 0;
  run.name_bytes = function.name_bytes;
  stream.append(run, function.name());
  if (finished) return;
  queue[runs_since_idle++ % queue.size()] = {function.most_kernels, function.is_heavy};
  for (size_t i = 0; i < watched.size(); ++i) {
    replace_reference(watched[i],
                      Reference(objects.weakref_new_ref(results.outer_arrays()[i], nullptr)).get());
  }
}

void poll() {
  if (!is_busy()) return;
  if (const std::optional<bool> finished = latest_has_finished()) {
    note(spool::now_ns(), *finished ? State::finished : State::unfinished);
  }
}

void poll_after_blocking(int64_t time_ns) {
  if (!is_busy()) return;
  note(time_ns,
       latest_has_finished() == false ? State::earlier_just_finished : State::just_finished);
}

uint64_t programs_so_far() { return programs; }

void add_program(std::string_view name, int64_t estimated_ns, std::string_view hlo) {
  ++programs;
  stream.append(spool::XlaProgramRecord{.estimated_ns = estimated_ns,
                                        .message_bytes = append_message(hlo),
                                        .name_bytes = name.size()},
                name, std::string_view(reinterpret_cast<const char*>(&programs), sizeof(programs)));
}

void add_window_edge(int64_t time_ns, bool opens, std::string_view xspace) {
  const int64_t before_ns = spool::now_ns();
  const int64_t wall_ns = spool::clock_ns(CLOCK_REALTIME);
  const int64_t lead_ns = wall_ns - std::midpoint(before_ns, spool::now_ns());
  stream.append(spool::XlaWindowRecord{.time_ns = time_ns,
                                       .wall_clock_lead_ns = lead_ns,
                                       .opens = opens ? 1U : 0U,
                                       .message_bytes = append_message(xspace)});
}

}  // namespace gapscope::collector::jax::executor
