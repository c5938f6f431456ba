#include "attach/attachment.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <thread>

#include "base/error.h"
#include "process/tree.h"
#include "trace/spool/host.h"

namespace gapscope::attach {
namespace {

constexpr int64_t kLeastSearchPeriodNs = 250 * kMillisecondNs;
constexpr int64_t kTimeForEachSearchTime = 100;

/// Tools such as htop also list threads, by numbers of their own.
pid_t process_of(pid_t id) {
  const std::vector<std::string> group = status_words(proc_text(id, "status"), "Tgid");
  if (group.empty() || spool::process_start_ticks(id) == 0)
    throw InputError(
        fmt::format("there is no process {}; find the job's with `pgrep -af python`", id));
  return spool::integer_or(group[0], id);
}

/// Python's helpers, such as a logger's service or multiprocessing's resource tracker, have none.
bool has_framework(const std::string& maps) {
  return contains_any(maps, {"/libtorch", "/jaxlib/", "/libtensorflow"});
}

bool is_compiler(const RemoteProcess& process) {
  return contains_any(process.command,
                      {"torch/_inductor/compile_worker", "torch/_inductor/__autotune_main__"});
}

/// Empty if nothing speaks against it.
std::string obstacle_in(const RemoteProcess& process, const RemotePython& python,
                        const std::string& maps) {
  if (python.layout == nullptr) {
    return fmt::format(
        "process {} has a Python that cannot be read; that needs CPython 3.10 to "
        "3.15 with the GIL",
        process.pid);
  }
  const bool is_in_run = process.variable(spool::kFolderVariable) != nullptr ||
                         (process.variable("LD_PRELOAD") != nullptr &&
                          contains(process.variable("LD_PRELOAD"), "libgapscope.so"));
  if (is_in_run && contains(maps, spool::kFileSuffix)) {
    return fmt::format(
        "process {} is being recorded already; give its trace to `gapscope top` or "
        "`gapscope report`",
        process.pid);
  }
  return "";
}

}  // namespace

Attachment::Attachment(pid_t pid, const std::filesystem::path& output, Options options)
    : root_(process_of(pid)), options_(std::move(options)) {
  if (spool::stat_fields(proc_text(root_.pid, "stat")).starts_with('T'))
    throw InputError(fmt::format("process {0} is stopped; continue it with `kill -CONT {0}`", pid));
  std::vector<std::string> problems;
  std::vector<Found> found = find_pythons(problems);
  if (found.empty()) {
    throw InputError(!problems.empty() ? problems.front()
                                       : fmt::format("process {} is no Python, and has started "
                                                     "none; find the job's with `pgrep -af python`",
                                                     pid));
  }
  for (const Found& each : found) {
    if (!options_.only_reads && !Member::claim(each.process.pid))
      throw InputError(fmt::format("another gapscope is attached to process {}", each.process.pid));
  }
  options_.limits.warnings = problems;
  folder_ = recorder::SpoolFolder::create();
  folder_.try_lock();
  try {
    const FileDescriptor claim = recorder::begin_trace(output, folder_, options_.limits);
    // For the first Python, since a shell may stand outside the container that its job is in.
    const Inbox& inbox = inbox_.emplace(found.front().process, folder_);
    // Measuring the CPU beside the job would slow the one and misjudge the other.
    recorder_.emplace(output, folder_, recorder::Measuring::never, [&] { inbox.connect(folder_); });
  } catch (const std::exception&) {
    recorder::abandon_trace(output, folder_);
    throw;
  }
  folder_.drop_lock();
  inbox_->hold();
  recorder_->follow(root_.pid);
  add(std::move(found));
}

Attachment::~Attachment() {
  members_.clear();
  if (inbox_) inbox_->let_go();
  int status = 0;
  if (recorder_) waitpid(recorder_->pid(), &status, 0);
  // Whoever takes over from a recorder that was killed can finish only once the spools are closed.
  if (status != 0) std::this_thread::sleep_for(std::chrono::milliseconds(500));
}

std::vector<Attachment::Found> Attachment::find_pythons(std::vector<std::string>& problems) {
  std::vector<Found> found;
  std::vector<std::pair<pid_t, bool>> family = {{root_.pid, false}};  // with whether below a Python
  for (size_t next = 0; next < family.size(); ++next) {
    const auto [pid, is_below_python] = family[next];
    if (pid == getpid()) continue;
    bool is_python = members_.contains(pid);
    const std::string maps = is_python ? "" : proc_text(pid, "maps");
    if (!is_python && (!is_below_python || has_framework(maps))) {
      RemoteProcess process(pid);
      if (is_compiler(process)) continue;
      std::string problem = process.why_forbidden();
      MemoryMap map = memory_map_of(process);
      std::optional<RemotePython> python = RemotePython::of(process, map);
      is_python = python.has_value();
      if (python) problem = obstacle_in(process, *python, maps);
      if (!problem.empty()) {
        problems.push_back(problem);
      } else if (python) {
        found.push_back({std::move(process), std::move(map), std::move(*python)});
      }
    }
    for (const pid_t child : process::children_of(pid))
      family.emplace_back(child, is_below_python || is_python);
  }
  return found;
}

void Attachment::add(std::vector<Found> found) {
  if (!inbox_) return;
  for (auto& [process, map, python] : found) {
    const pid_t pid = process.pid;
    members_[pid] = std::make_unique<Member>(std::move(process), map, std::move(python), *inbox_,
                                             options_, folder_.path());
  }
}

bool Attachment::attend() {
  if (const int64_t now_ns = spool::now_ns(); now_ns >= search_due_ns_) {
    std::erase_if(members_,
                  [](const auto& row) { return !row.second->process().is_same_program(); });
    if (!root_.identity.is_running() && members_.empty()) return false;
    const int64_t start_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    std::vector<std::string> untold;
    if (root_.identity.is_running()) add(find_pythons(untold));
    const int64_t took_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    search_due_ns_ = now_ns + std::max(kLeastSearchPeriodNs, kTimeForEachSearchTime * took_ns);
  }
  bool are_all_recording = true;
  for (auto& [pid, member] : members_) {
    member->poll();
    are_all_recording = are_all_recording && member->records_itself();
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(are_all_recording ? 25 : 2));
  return true;
}

}  // namespace gapscope::attach
