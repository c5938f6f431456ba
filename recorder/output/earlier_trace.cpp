#include "recorder/output/earlier_trace.h"

#include <algorithm>

#include "base/error.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

/// Parsing arguments or printing a traceback takes fewer.
constexpr int kUsersSamples = 5;
/// With no line of the user's, as under `python -m`, or of waits; a launcher that starts ranks
/// takes fewer.
constexpr int kOtherSamples = 500;

bool is_unfinished(const fs::path& trace) {
  try {
    return !read_trace_metadata(trace, kSpoolFolderKey).empty();
  } catch (const InputError&) {
    return true;
  }
}

bool is_at_import(const Trace& trace, StackId stack) {
  const std::string_view line = trace.strings[trace.frames[trace.stacks[stack].user_frame].source];
  return (line.starts_with("import ") || line.starts_with("from ")) &&
         line.find(';') == std::string_view::npos;
}

/// An import may wait for the disk. A launcher's time with its children says nothing of whether
/// they did any work.
bool imports_or_launches(const Trace& trace, const Sample& sample) {
  for (StackId at = sample.stack; is_set(at); at = trace.stacks[at].caller) {
    const Frame& frame = trace.frames[trace.stacks[at].frame];
    if (frame.owner == Owner::user) break;
    const std::string_view file = trace.strings[frame.file];
    if (file.ends_with("/subprocess.py") || file.starts_with("<frozen importlib")) return true;
  }
  return false;
}

/// The script that pip makes for a command such as torchrun is not the user's own.
bool is_at_users_line(const Trace& trace, StackId stack) {
  const fs::path file = trace.strings[trace.frames[trace.stacks[stack].user_frame].file];
  return !file.empty() && (file.has_extension() || file.parent_path().filename() != "bin");
}

}  // namespace

EarlierTrace::EarlierTrace(const fs::path& output)
    : output_(output),
      aside_(output.parent_path() / ("." + output.filename().string() + ".earlier")) {}

bool EarlierTrace::exists() const { return is_our_trace(aside_); }

void EarlierTrace::set_aside() const {
  // A run that died with its machine may have left both, and then had recorded nothing.
  if (is_our_trace(output_) && !(exists() && is_unfinished(output_))) move_trace(output_, aside_);
}

void EarlierTrace::restore() const {
  if (exists()) move_trace(aside_, output_);
}

void EarlierTrace::discard_if_superseded(const Trace& trace, const std::vector<bool>& stays,
                                         bool is_attached) {
  if (is_discarded_) return;
  for (const Sample& sample : trace.samples) {
    if (!is_set(sample.stack) || is_at_import(trace, sample.stack) ||
        imports_or_launches(trace, sample))
      continue;
    const bool is_users = is_at_users_line(trace, sample.stack);
    // Any other wait may be for a child, as in os.system.
    if (is_users && (!sample.blocked || sample.activity == Activity::sleep)) {
      ++users_samples_;
    } else if (is_users || !sample.blocked) {
      ++other_samples_;
    }
  }
  const auto is_work = [&](const Event& event) {
    return stays[static_cast<size_t>(&event - trace.events.data())] &&
           trace.kind(event) != EventKind::gc && trace.kind(event) != EventKind::call &&
           !is_at_import(trace, event.stack);
  };
  is_discarded_ = (is_attached && !trace.samples.empty()) || users_samples_ >= kUsersSamples ||
                  other_samples_ >= kOtherSamples || std::ranges::any_of(trace.events, is_work);
  if (is_discarded_) remove_trace(aside_);
}

}  // namespace gapscope::recorder
