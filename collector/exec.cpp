// Notes that the process is about to become another program. Without that, one which does not load
// us again would look like a crash. glibc's exec functions do not call each other by these names.

#include <alloca.h>
#include <unistd.h>

#include <cstdarg>
#include <string_view>

#include "collector/core/session.h"
#include "collector/core/symbols.h"

namespace gapscope::collector {
namespace {

using Words = char* const*;

int (*libc_execve)(const char*, Words, Words) = nullptr;
int (*libc_execvpe)(const char*, Words, Words) = nullptr;
int (*libc_fexecve)(int, Words, Words) = nullptr;

/// Early, because the child of a fork may not use the loader.
[[gnu::constructor]] void find_in_libc() {
  find_symbol(RTLD_NEXT, "execve", libc_execve);
  find_symbol(RTLD_NEXT, "execvpe", libc_execvpe);
  find_symbol(RTLD_NEXT, "fexecve", libc_fexecve);
}

bool preloads_us(Words environment) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.starts_with("LD_PRELOAD=") && entry.find("libgapscope") != std::string_view::npos)
      return true;
  }
  return false;
}

template <typename Program>
int replace(int (*&libc_function)(Program, Words, Words), Program program, Words arguments,
            Words environment) {
  if (libc_function == nullptr) find_in_libc();  // another library's constructor is calling
  note_exec(preloads_us(environment) ? spool::Exec::preloaded : spool::Exec::not_preloaded);
  const int failure = libc_function(program, arguments, environment);
  note_exec(spool::Exec::none);
  return failure;
}

/// The arguments end with a null, which may be followed by the environment.
int replace_with_list(int (*&libc_function)(const char*, Words, Words), const char* program,
                      const char* first, va_list rest, bool has_environment) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return replace(libc_function, program, arguments,
                 has_environment ? va_arg(rest, Words) : environ);
}

}  // namespace
}  // namespace gapscope::collector

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

namespace collector = gapscope::collector;

int execve(const char* path, char* const* arguments, char* const* environment) noexcept {
  return collector::replace(collector::libc_execve, path, arguments, environment);
}

int execvpe(const char* file, char* const* arguments, char* const* environment) noexcept {
  return collector::replace(collector::libc_execvpe, file, arguments, environment);
}

int fexecve(int file, char* const* arguments, char* const* environment) noexcept {
  return collector::replace(collector::libc_fexecve, file, arguments, environment);
}

int execv(const char* path, char* const* arguments) noexcept {
  return collector::replace(collector::libc_execve, path, arguments, environ);
}

int execvp(const char* file, char* const* arguments) noexcept {
  return collector::replace(collector::libc_execvpe, file, arguments, environ);
}

#define GAPSCOPE_EXEC_WITH_LIST(name, libc_function, has_environment)                          \
  int name(const char* program, const char* first, ...) noexcept {                             \
    va_list rest;                                                                              \
    va_start(rest, first);                                                                     \
    const int failure = collector::replace_with_list(collector::libc_function, program, first, \
                                                     rest, has_environment);                   \
    va_end(rest);                                                                              \
    return failure;                                                                            \
  }
GAPSCOPE_EXEC_WITH_LIST(execl, libc_execve, false)
GAPSCOPE_EXEC_WITH_LIST(execle, libc_execve, true)
GAPSCOPE_EXEC_WITH_LIST(execlp, libc_execvpe, false)

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
