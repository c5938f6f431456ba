// Recovers which operator consumes which one's output, from the addresses of tensors' storages.
//
// An address is no identity: it is reused as soon as its tensor dies. But a new tensor is first
// seen as some operator's output, so the last operator to return an address is the producer of what
// lives there now. Only Python numbers, which PyTorch wraps in tensors unobserved, need telling
// apart.
#pragma once

#include <span>
#include <vector>

#include "recorder/decode/arguments.h"

namespace gapscope::recorder {

class TensorLinks {
 public:
  /// `event` is the operator's position among all events of the trace file.
  void add_operator(int64_t event, const Event& when, std::span<const TensorUse> inputs,
                    std::span<const TensorUse> outputs);

  /// Operators went unrecorded until then, so what is known of addresses is stale.
  void forget_at(int64_t time_ns);

  /// Appends the edges of what was added. Threads are decoded one after another, so their
  /// operators can be put in order only now.
  void resolve(std::vector<TensorEdge>& edges);

 private:
  enum class Action : uint8_t { write, forget, read };
  struct Access {
    int64_t time_ns;
    Action action;
    int64_t event;
    TensorUse use;
  };
  struct Content {
    int64_t producer;
    int32_t tensor;
    TensorUse use;
    int64_t since_ns;
  };

  Content new_content(int64_t producer, const TensorUse& use, int64_t time_ns);

  std::vector<Access> accesses_;
  FlatMap<uint64_t, Content> contents_;
  int32_t last_tensor_ = 0;
};

}  // namespace gapscope::recorder
