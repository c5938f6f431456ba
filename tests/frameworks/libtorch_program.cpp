// Sleeps, computes and multiplies on libtorch, and times each part. It includes few headers, since
// they compile slowly.

#include <ATen/ops/mm.h>
#include <ATen/ops/rand.h>

#include <chrono>
#include <cstdio>
#include <thread>

namespace {

double now_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[gnu::noinline]] void own_work() {
  for (volatile int round = 0; round < 5'000'000;) round = round + 1;  // line: own
}

}  // namespace

int main() {
  const at::Tensor a = at::rand({640, 640});
  double wait_s = 0;
  double own_s = 0;
  double compute_s = 0;
  for (int step = 0; step < 60; ++step) {
    const double began_s = now_s();
    std::this_thread::sleep_for(std::chrono::milliseconds(6));  // line: sleep
    const double woken_s = now_s();
    own_work();
    const double worked_s = now_s();
    at::mm(a, a);
    wait_s += woken_s - began_s;
    own_s += worked_s - woken_s;
    compute_s += now_s() - worked_s;
  }
  std::printf(R"({"wait": %f, "user_code": %f, "compute": %f})", wait_s, own_s, compute_s);
}
