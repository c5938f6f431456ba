// The spool's records of Julia.
#pragma once

#include "trace/spool/format.h"

namespace gapscope::inline trace::spool {

/// In a sample, the `code_key` of a position whose `bytecode_offset` is a return address.
constexpr uint64_t kReturnAddressKey = UINT64_MAX;

/// Followed by a padded piece of an ELF object that Julia has compiled and loaded.
struct JuliaCodeRecord {
  static constexpr RecordType kType = RecordType::julia_code;
  RecordHeader header;
  uint64_t object_bytes;
  uint32_t offset_bytes;
  uint32_t piece_bytes;
};

/// A BLAS product of a `rows` by `inner` matrix with an `inner` by `columns` one. Followed by the
/// return addresses of its callers, innermost first.
struct JuliaProductRecord {
  static constexpr RecordType kType = RecordType::julia_product;
  RecordHeader header;
  int64_t time_ns;
  int64_t end_ns;
  int64_t rows;
  int64_t inner;
  int64_t columns;
  uint32_t element_bytes;
  uint32_t callers;
};

}  // namespace gapscope::inline trace::spool
