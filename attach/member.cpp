#include "attach/member.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "trace/spool/attaching.h"

namespace gapscope::attach {
namespace {

/// Most processes have answered by then, and so need no samples from outside.
constexpr int64_t kPatienceNs = 600 * kMillisecondNs;
constexpr int64_t kAskAgainNs = 50 * kMillisecondNs;
constexpr int kMostUnanswered = 6;

bool is_in_our_pid_namespace(pid_t pid) {
  std::error_code ended;
  return std::filesystem::equivalent(fmt::format("/proc/{}/ns/pid", pid), "/proc/self/ns/pid",
                                     ended);
}

std::string request_to(const RemoteProcess& process, const Options& options) {
  return fmt::format(
      "VERSION={}\nPID={}\nPARENT={}\nSTART={}\nOTHER_NAMESPACE={:d}\nGPU={:d}\n"
      "GAPSCOPE_FULL={:d}\nGAPSCOPE_BUDGET={}\nGAPSCOPE_USER_CODE={}",
      GAPSCOPE_VERSION, process.pid, process.parent_pid, process.identity.start_ticks,
      !is_in_our_pid_namespace(process.pid), options.records_gpu, options.full, options.budget,
      fmt::join(options.user_code, ":"));
}

}  // namespace

Member::Member(RemoteProcess process, const MemoryMap& map, RemotePython python, const Inbox& inbox,
               const Options& options, std::filesystem::path spool_folder)
    : process_(std::move(process)),
      python_(std::move(python)),
      inbox_(&inbox),
      options_(&options),
      spool_folder_(std::move(spool_folder)),
      claim_(options.only_reads ? FileDescriptor() : claim(process_.pid)),
      observe_from_ns_(spool::now_ns() + kPatienceNs) {
  // The fork of one that records itself does so too.
  records_itself_ = contains(proc_text(process_.pid, "maps"), inbox.path());
  try {
    if (options.only_reads) throw InputError("--read-only was given");
    if (!claim_) throw InputError("another gapscope is attached to it");
    if (!inbox.serves(process_))
      throw InputError(
          "it has other files or another user than its parent; attach to it by itself");
    // Two collectors in one process would each hook what the other has.
    const auto loaded =
        std::ranges::find(map.modules, options.collector.filename().string(), &RemoteModule::name);
    call_.emplace(process_, map, python_,
                  loaded != map.modules.end() ? loaded->path : inbox.provide(options.collector),
                  inbox.path());
  } catch (const InputError& error) {
    why_outside_ = error.what();
  }
}

FileDescriptor Member::claim(pid_t pid) {
  FileDescriptor folder(open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_CLOEXEC));
  return flock(folder.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : FileDescriptor();
}

Member::~Member() {
  if (!observer_) return;
  observer_->warn(fmt::format(
      "process {} was only read from outside, which shows no operators or steps, because {}",
      process_.pid, why_outside_));
}

void Member::ask() {
  // A call that found the loader busy gives no answer. If the thread has hardly run since, or never
  // answers, the call is rather still waiting, and the interpreter's queue is short.
  const int64_t cpu_ns = spool::integer_or<int64_t>(proc_text(process_.pid, "schedstat"), 0);
  if (unanswered_ > 0 && cpu_ns - asked_at_cpu_ns_ < kMillisecondNs) {
    ask_due_ns_ = spool::now_ns() + kAskAgainNs;
    return;
  }
  inbox_->ask(process_, request_to(process_, *options_));
  const StopResult result = call_ ? call_->queue() : StopResult::busy;
  if (result == StopResult::done) {
    asked_at_cpu_ns_ = cpu_ns;
    ask_due_ns_ = ++unanswered_ < kMostUnanswered ? spool::now_ns() + (kAskAgainNs << unanswered_)
                                                  : INT64_MAX;
  }
  if (result != StopResult::forbidden) return;
  // The kernel also refuses a process that is ending, or that we have not quite let go.
  if (spool::now_ns() > observe_from_ns_) take("a debugger has it, or ptrace is forbidden here");
}

void Member::take(const std::string& answer) {
  unanswered_ = 0;
  records_itself_ = answer == spool::kAnswerStarted;
  if (records_itself_) {
    observer_.reset();
  } else if (answer == spool::kAnswerLater) {
    why_outside_ = "it was importing or compiling";
    ask_due_ns_ = spool::now_ns() + kAskAgainNs;
  } else {
    why_outside_ = answer;
    call_.reset();
  }
}

void Member::poll() {
  // Before the answer is looked for, so that a collector's spool is always the later one.
  const int64_t now_ns = spool::now_ns();
  if (const std::string answer = inbox_->take_answer(process_); !answer.empty()) take(answer);
  if (records_itself_) return;
  if (call_ && now_ns >= ask_due_ns_) ask();
  if (!observer_ && (!call_ || now_ns >= observe_from_ns_))
    observer_.emplace(process_, python_, spool_folder_, options_->user_code, now_ns);
  if (observer_) observer_->look();
}

}  // namespace gapscope::attach
