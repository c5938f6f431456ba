// The native half of stress.py: it throws, forks, sleeps or loads a library, as the seed decides.
// Several Python threads call it at once, through ctypes.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <stdexcept>
#include <string>

namespace {

[[gnu::noinline]] size_t throw_from_depth(size_t depth) {  // NOLINT(misc-no-recursion)
  const std::string to_unwind(64 + depth, 'x');
  if (depth == 0) throw std::runtime_error(to_unwind);
  return throw_from_depth(depth - 1) + to_unwind.size();
}

bool throw_and_catch(size_t times) {
  size_t caught = 0;
  for (size_t i = 0; i < times; ++i) {
    try {
      throw_from_depth(i % 8);
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  return caught == times;
}

bool fork_and_wait() {
  const pid_t child = fork();
  if (child == 0) _exit(7);
  int status = 0;
  return waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7;
}

}  // namespace

/// Whether all went as it does without a profiler.
extern "C" [[gnu::visibility("default")]] bool misbehave(unsigned seed) {
  std::minstd_rand random(seed);
  random.discard(2);
  switch (random() % 6) {
    case 0: return fork_and_wait();
    case 1: return usleep(1000) == 0;
    case 2: return dlclose(dlopen("libresolv.so.2", RTLD_NOW)) == 0;
    default: return throw_and_catch(100 + random() % 200);
  }
}
