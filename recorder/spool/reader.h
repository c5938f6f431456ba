// The recorder's side of the spool, whose format is in trace/spool/format.h: a run's folder of
// spool files, its limits, and reading each file while the program writes it.
//
// Reading and releasing are apart. `read` passes on what has been committed since the last call;
// `release` frees those chunks for the program once their rows are safely stored.
#pragma once

#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/file_descriptor.h"
#include "trace/spool/mapping.h"

namespace gapscope::recorder {

/// Takes the parts of a record in turn. A wild pointer in the host may have written anything, so
/// every part is checked against the record's end.
class RecordBytes {
 public:
  explicit RecordBytes(std::string_view bytes) : rest_(bytes) {}

  template <typename Value>
  std::optional<Value> take() {
    if (rest_.size() < sizeof(Value)) return {};
    Value value;
    std::memcpy(&value, &rest_.front(), sizeof(value));
    rest_.remove_prefix(sizeof(value));
    return value;
  }
  /// Cut short if the record ends first.
  std::string_view take_padded(size_t bytes) {
    const std::string_view part = rest_.substr(0, bytes);
    rest_.remove_prefix(std::min(rest_.size(), spool::padded(part.size())));
    return part;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

/// The reading side of one process's spool.
class SpoolReader {
 public:
  /// Receives a run of whole records that one thread wrote.
  using Visit = std::function<void(int32_t tid, std::string_view records)>;

  /// Null while the process has not finished the header.
  static std::unique_ptr<SpoolReader> open(const std::filesystem::path& path);
  SpoolReader(const SpoolReader&) = delete;
  SpoolReader& operator=(const SpoolReader&) = delete;
  ~SpoolReader();

  /// Passes on what is new, each stream in its order, up to a bounded amount. False if more waits.
  bool read(const Visit& visit);

  /// Declares all that was read to be stored, and hands the finished chunks back to the process.
  void release();

  /// How far the chunks have been read since the last release. Stored together with what was read,
  /// it lets a successor skip that even if the release never came.
  [[nodiscard]] std::vector<int64_t> progress() const;
  void skip_to(std::span<const int64_t> progress);

  [[nodiscard]] size_t unreleased_chunks() const { return finished_.size(); }
  [[nodiscard]] spool::FileHeader& header() const { return mapping_.header(); }

 private:
  explicit SpoolReader(FileDescriptor file) : file_(std::move(file)) {}

  struct Pending {
    uint32_t stream;
    uint32_t sequence;
    uint32_t index;
    bool sealed;
    auto operator<=>(const Pending&) const = default;
  };
  [[nodiscard]] std::vector<Pending> pending_chunks();

  FileDescriptor file_;
  spool::Mapping mapping_;
  bool has_failed_to_map_ = false;
  std::unordered_map<uint32_t, uint32_t> read_bytes_;  // by chunk, until it is released
  std::vector<uint32_t> finished_;
};

}  // namespace gapscope::recorder
