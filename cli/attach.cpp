#include "cli/attach.h"

#include <fmt/format.h>

#include "attach/attachment.h"
#include "base/quantities.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/run.h"
#include "cli/trace_files.h"
#include "process/interrupts.h"
#include "trace/spool/host.h"

namespace gapscope::cli {
namespace {

void attend_until_done(attach::Attachment& attachment, const AttachOptions& options) {
  const int64_t duration_ns = scaled(kSecondNs, options.duration_s);
  StatusLine status(fmt::format("Recording process {} for {}; Ctrl-C ends that early", options.pid,
                                duration(duration_ns)));
  const process::InterruptWatch interrupts;
  try {
    for (const int64_t start_ns = spool::now_ns();
         spool::now_ns() - start_ns < duration_ns && attachment.attend();) {
      process::InterruptWatch::throw_if_any();
      status.set_share_done(ratio(spool::now_ns() - start_ns, duration_ns));
    }
  } catch (const process::Interrupted&) {
    return;  // what has been recorded is reported
  }
}

}  // namespace

attach::Options completed(attach::Options options) {
  options.collector = collector_path();
  for (std::string& folder : options.user_code)
    folder = std::filesystem::absolute(folder).lexically_normal();
  return options;
}

int attach_to(const AttachOptions& options) {
  const attach::RemoteProcess process(options.pid);
  const std::filesystem::path output = output_of(
      options.output, process.command, [&](const char* name) { return process.variable(name); });
  const std::filesystem::path path = weakly_canonical(absolute(output));
  std::filesystem::path spool_folder;
  {
    attach::Attachment attachment(options.pid, path, completed(options.recording));
    spool_folder = attachment.folder().path();
    attend_until_done(attachment, options);
  }
  const auto trace = finished_trace(output, path, recorder::SpoolFolder(spool_folder));
  if (trace) report_on_recording(*trace, {}, stdout);
  return trace ? 0 : 1;
}

}  // namespace gapscope::cli
