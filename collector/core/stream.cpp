#include "collector/core/stream.h"
#include "collector/core/own_tid.h"

#include <unistd.h>

namespace gapscope::collector {

void Stream::close() {
  if (chunk_ != nullptr && spool_ == current_spool.load()) spool_->seal(*chunk_);
  chunk_ = nullptr;
  next_ = limit_ = nullptr;
}

void Stream::follow_current_spool() {
  close();
  spool_ = current_spool.load();
  id_ = spool_ != nullptr ? spool_->new_stream_id() : 0;
  sequence_ = 0;
  known_code_.fill({});
  known_frames_.fill({});
}

std::byte* Stream::reserve_in_new_chunk(size_t bytes) {
  if (spool_ != current_spool.load()) follow_current_spool();
  if (spool_ == nullptr) return nullptr;
  close();
  if (bytes <= sizeof(spool::Chunk::records))
    chunk_ = spool_->claim_chunk(id_, sequence_, own_tid());
  if (chunk_ == nullptr) {
    spool_->count_drop();
    return nullptr;
  }
  ++sequence_;
  next_ = chunk_->records.data();
  limit_ = next_ + chunk_->records.size();
  return next_;
}

}  // namespace gapscope::collector
