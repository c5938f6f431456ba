// Where a process stands in a job of many, and so which file it records to. Header-only: the
// collector uses it too.
#pragma once

#include <sys/vfs.h>

#include <algorithm>
#include <initializer_list>

#include "trace/spool/host.h"

namespace gapscope::inline trace::spool {

inline std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

struct JobPlace {
  std::string host;
  int64_t rank = -1;
  bool has_peers = false;
  bool spans_hosts = false;
};

/// Whether these words, each ended by a zero, start torchrun on one of several hosts.
inline bool launches_on_several_hosts(std::string_view arguments) {
  constexpr std::string_view kOption{"\0--nnodes", 9};
  const size_t at = arguments.find(kOption);
  if (at == std::string_view::npos) return false;
  arguments.remove_prefix(std::min(arguments.size(), at + kOption.size() + 1));
  const std::string_view count = arguments.substr(0, arguments.find('\0'));
  return integer_or(count.substr(count.find(':') + 1), 1) > 1;  // elastic jobs give "1:4"
}

/// As torchrun, MPI or Slurm tell it; `value_of` is like getenv. The innermost launcher counts.
template <typename Lookup>
JobPlace job_place(const Lookup& value_of, std::string_view arguments = {}) {
  const auto first_of = [&](std::initializer_list<const char*> names, int64_t otherwise) {
    for (const char* name : names) {
      if (const char* value = value_of(name)) return integer_or(value, otherwise);
    }
    return otherwise;
  };
  const int64_t rank =
      first_of({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}, -1);
  const int64_t size =
      first_of({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, 1);
  const int64_t size_here =
      first_of({"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"},
               first_of({"SLURM_STEP_NUM_NODES"}, 0) == 1 ? size : 1);
  return {host_name(), std::max<int64_t>(rank, -1), rank >= 0 && size > 1,
          size > size_here || launches_on_several_hosts(arguments)};
}

/// `%h` is the host, `%r` the rank or else the host, and `%%` a percent sign. Any other stays.
inline std::string expand_output(std::string_view pattern, const JobPlace& place) {
  std::string host = place.host;
  std::ranges::replace(host, '/', '_');
  std::string path;
  while (!pattern.empty()) {
    const std::string_view next = pattern.substr(0, 2);
    const bool is_field = next == "%h" || next == "%r" || next == "%%";
    if (!is_field || next == "%%") {
      path += next.front();
    } else {
      path += next == "%r" && place.rank >= 0 ? std::to_string(place.rank) : host;
    }
    pattern.remove_prefix(is_field ? 2 : 1);
  }
  return path;
}

/// The pattern that stands for exactly this text.
inline std::string as_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) pattern.append(c == '%' ? 2 : 1, c);
  return pattern;
}

inline std::string with_suffix(std::string path, std::string_view suffix) {
  const size_t dot = path.rfind('.');
  const bool has_extension = dot != std::string::npos && dot > path.rfind('/') + 1;
  return path.insert(has_extension ? dot : path.size(), suffix);
}

/// The pattern for a name that the user did not choose, so that no two launchers take the same.
inline std::string default_pattern(std::string_view name, const JobPlace& place) {
  return with_suffix(as_pattern(name), place.has_peers ? "-%r" : place.spans_hosts ? "-%h" : "");
}

/// Whether other hosts may see the folder of this file.
inline bool is_on_network(const std::string& file) {
  // NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, Ceph, PanFS, WekaFS, AFS (two), 9P, and FUSE.
  constexpr auto kTypes = std::to_array<uint32_t>(
      {0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x19830326, 0x00c36400,
       0xaad7aaea, 0x18031977, 0x5346414f, 0x6b414653, 0x01021997, 0x65735546});
  struct statfs system {};
  return statfs((file.substr(0, file.rfind('/') + 1) + ".").c_str(), &system) == 0 &&
         std::ranges::count(kTypes, static_cast<uint32_t>(system.f_type)) > 0;
}

/// SQLite's locks and shared memory do not reach across hosts, so on a network file system each
/// host of a job has its name in the file's, whatever the pattern says.
template <typename IsShared = decltype(is_on_network)>
std::string output_path(std::string_view pattern, const JobPlace& place,
                        const IsShared& is_shared = is_on_network) {
  std::string path = expand_output(pattern, place);
  const bool names_host = path != expand_output(pattern, {place.host + "+", place.rank});
  if (!place.spans_hosts || names_host || !is_shared(path)) return path;
  return with_suffix(path, expand_output("-%h", place));
}

}  // namespace gapscope::inline trace::spool
