// Has the threads that a language or a framework starts sampled from their first line, whether or
// not they ever run an operator. Those of other native pools are left alone.
#pragma once

#include <pthread.h>

#include <cstdint>

namespace gapscope::collector::sampler {

enum class ThreadOrigin : uint8_t {
  language,  // its threads run the program
  executor,  // its threads form pools, which may be large
};

/// From now on, samples each thread whose first function lies in the library that holds `code`.
void watch_new_threads(ThreadOrigin origin, const void* code);

/// The host's pthread_create().
int create_thread_for_host(pthread_t* thread, const pthread_attr_t* attributes,
                           void* (*main)(void*), void* argument);

}  // namespace gapscope::collector::sampler
