#include "process/interrupts.h"

#include <atomic>

namespace gapscope::process {
namespace {

std::atomic<int> noted_signal;

}  // namespace

InterruptWatch::InterruptWatch() {
  for (size_t i = 0; i < kSignals.size(); ++i) {
    former_[i] = std::signal(kSignals[i], [](int signal) { noted_signal = signal; });
    if (former_[i] == SIG_IGN) std::signal(kSignals[i], SIG_IGN);
  }
}

InterruptWatch::~InterruptWatch() {
  for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], former_[i]);
}

void InterruptWatch::throw_if_any() {
  if (noted_signal != 0) throw Interrupted(noted_signal);
}

}  // namespace gapscope::process
