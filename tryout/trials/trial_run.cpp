#include "tryout/trials/trial_run.h"

#include <fmt/format.h>

#include <map>

#include "base/json.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "trace/spool/host.h"

namespace gapscope::tryout {
namespace {

std::filesystem::path new_answer_folder(const Workplace& place) {
  static int count = 0;
  return place.scratch / "answers" / std::to_string(++count);
}

process::Command command_for(const Workplace& place, const Order& order,
                             const std::filesystem::path& out) {
  process::Command command = place.quiet_command();
  const char* others = std::getenv("PYTHONPATH");
  command.environment["PYTHONPATH"] =
      place.python_folder.string() +
      (others != nullptr && *others != '\0' ? std::string(":") + others : "");
  command.environment["GAPSCOPE_TRIAL"] = dump_json({{"mode", order.mode},
                                                     {"variant", order.variant},
                                                     {"out", out},
                                                     {"first", order.first},
                                                     {"last", order.last},
                                                     {"nudges", order.nudges},
                                                     {"stop_after_ns", order.stop_after_ns}});
  // These run side by side, and OpenMP's threads that spin for one another's cores all but stand
  // still.
  if (order.mode == "check") command.environment["OMP_WAIT_POLICY"] = "PASSIVE";
  if (const std::filesystem::path files = order.variant / "files"; exists(files)) {
    command.words.insert(command.words.begin(),
                         {"/bin/sh", "-c", R"(cp -R "$0"/. . && exec "$@")", files});
  }
  return command;
}

}  // namespace

TrialRun::TrialRun(const Workplace& place, Order order)
    : place_(place),
      order_(std::move(order)),
      out_(new_answer_folder(place)),
      layer_(place.new_layer(out_)) {
  child_.emplace(process::within(layer_, command_for(place, order_, out_)));
}

TrialRun::~TrialRun() {
  child_.reset();
  process::discard(layer_);
}

bool TrialRun::has_begun_timing() const { return order_.first == 0 || exists(out_ / "started"); }

bool TrialRun::is_over() {
  if (child_->wait_for(40 * kMillisecondNs) || exists(out_ / "stopped")) return true;
  result_.failure = lack_of_room(place_.scratch);
  if (child_->used_ns() > order_.most_ns || spool::now_ns() > place_.after_share(1)) {
    result_.was_too_slow = true;
    result_.failure = fmt::format("it had not {} after {}",
                                  has_begun_timing() ? "ended" : "got past its first steps",
                                  duration(child_->used_ns()));
  }
  return !result_.failure.empty();
}

RunResult TrialRun::finish() {
  const process::Outcome outcome = child_->finish();
  if (!result_.failure.empty()) return result_;
  result_.answer = read_json(out_ / "result.json");
  if (!outcome.succeeded() && !exists(out_ / "stopped")) return {failure_of(outcome)};
  if (result_.answer.is_discarded()) return {"it never reached its loop"};
  const auto time_ns = [&](const char* key) { return result_.answer.at(key).get<int64_t>(); };
  const auto running_ns = [&](Interval span) {
    return span.duration_ns() - covered_ns(child_->stops(), span);
  };
  result_.steps = time_ns("steps");
  result_.start_up_ns = running_ns({time_ns("start_ns"), time_ns("first_ns")});
  result_.timed_ns = std::max<int64_t>(1, running_ns({time_ns("first_ns"), time_ns("last_ns")}));
  result_.ram_bytes = result_.answer.at("ram_bytes");
  result_.gpu_bytes = result_.answer.at("gpu_bytes");
  return result_;
}

RunResult run_alone(const Workplace& place, const Order& order) {
  TrialRun run(place, order);
  while (!run.is_over()) {
  }
  return run.finish();
}

void run_all(const Workplace& place, std::span<const Order> orders, size_t at_a_time,
             const std::function<void(size_t, RunResult)>& take) {
  std::map<size_t, TrialRun> running;
  std::vector<size_t> to_repeat;
  const bool has_company = at_a_time > 1 && orders.size() > 1;
  for (size_t next = 0; next < orders.size() || !running.empty();) {
    for (; next < orders.size() && running.size() < at_a_time; ++next) {
      if (spool::now_ns() < orders[next].start_by_ns)
        running.try_emplace(next, place, orders[next]);
    }
    const auto over =
        std::ranges::find_if(running, [](auto& each) { return each.second.is_over(); });
    if (over == running.end()) continue;
    const size_t index = over->first;
    RunResult result = over->second.finish();
    running.erase(over);
    if (has_company && !result.failure.empty() && !result.was_too_slow) {
      to_repeat.push_back(index);
    } else {
      take(index, std::move(result));
    }
  }
  for (const size_t index : to_repeat) take(index, run_alone(place, orders[index]));
}

}  // namespace gapscope::tryout
