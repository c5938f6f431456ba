#pragma once

#include <deque>
#include <functional>
#include <future>

namespace gapscope::inline base {

/// GAPSCOPE_THREADS, or else the CPUs that this process may use. Throws InputError.
size_t worker_count();

/// Makes `count` results on threads and hands them out in order. No more than `workers` exist at
/// once, finished or not, so memory does not grow with `count`.
template <typename Result>
class InOrder {
 public:
  InOrder(size_t count, size_t workers, std::function<Result(size_t)> make)
      : make_(std::move(make)),
        count_(count),
        workers_(std::max<size_t>(1, std::min(workers, count))) {}

  /// Throws what making it threw; the later ones can still be had.
  Result next() {
    // With both policies, a thread that cannot be started is no failure.
    const auto policy =
        workers_ > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
    while (begun_ < count_ && running_.size() < workers_)
      running_.push_back(std::async(policy, std::cref(make_), begun_++));
    std::future<Result> first = std::move(running_.front());
    running_.pop_front();
    return first.get();
  }

 private:
  std::function<Result(size_t)> make_;
  size_t count_;
  size_t workers_;
  size_t begun_ = 0;
  std::deque<std::future<Result>> running_;  // last, so that they end before `make_` does
};

}  // namespace gapscope::inline base
