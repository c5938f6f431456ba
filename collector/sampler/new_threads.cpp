#include "collector/sampler/new_threads.h"

#include <link.h>

#include <cerrno>
#include <new>

#include "collector/core/symbols.h"
#include "collector/core/threads.h"

namespace gapscope::collector::sampler {
namespace {

struct Code {
  std::atomic<uintptr_t> start{0};
  std::atomic<uintptr_t> bytes{0};
};
constinit std::array<Code, 2> origins;  // by ThreadOrigin

bool comes_from(ThreadOrigin origin, void* (*main)(void*)) {
  const Code& code = origins[static_cast<size_t>(origin)];
  const uintptr_t bytes = code.bytes.load();
  return reinterpret_cast<uintptr_t>(main) - code.start.load() < bytes;
}

struct Start {
  void* (*main)(void*);
  void* argument;
  bool is_pooled;
};

void* register_and_run(void* owned) {
  const Start start = *static_cast<Start*>(owned);
  delete static_cast<Start*>(owned);
  if (Thread* thread = this_thread()) thread->is_pooled.store(start.is_pooled);
  return start.main(start.argument);
}

}  // namespace

void watch_new_threads(ThreadOrigin origin, const void* code) {
  std::pair search(&origins[static_cast<size_t>(origin)], reinterpret_cast<uintptr_t>(code));
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        const auto [found, known] = *static_cast<decltype(search)*>(data);
        for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          const uintptr_t start = module->dlpi_addr + segment.p_vaddr;
          if (segment.p_type != PT_LOAD || known - start >= segment.p_memsz) continue;
          found->start.store(start);
          found->bytes.store(segment.p_memsz);
          return 1;
        }
        return 0;
      },
      &search);
}

int create_thread_for_host(pthread_t* thread, const pthread_attr_t* attributes,
                           void* (*main)(void*), void* argument) {
  // No guarded static: another library's constructor may call this before ours has run.
  using Create = int (*)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
  static std::atomic<Create> cached{nullptr};
  auto* create = cached.load(std::memory_order_relaxed);
  if (create == nullptr) {
    if (!find_symbol(RTLD_NEXT, "pthread_create", create)) return EAGAIN;
    cached.store(create, std::memory_order_relaxed);
  }
  const bool is_pooled = comes_from(ThreadOrigin::executor, main);
  Start* start = is_pooled || comes_from(ThreadOrigin::language, main)
                     ? new (std::nothrow) Start{main, argument, is_pooled}
                     : nullptr;
  if (start == nullptr) return create(thread, attributes, main, argument);
  const int error = create(thread, attributes, register_and_run, start);
  if (error != 0) delete start;
  return error;
}

}  // namespace gapscope::collector::sampler
