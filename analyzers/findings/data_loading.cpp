// A step that waits for its data loader.

#include "analyzers/findings/finders.h"

namespace gapscope {

void find_data_loading(Inquiry& inquiry) {
  const int64_t loading_ns =
      inquiry.host_time(inquiry.spots_with(Activity::data_loading))[Activity::data_loading];
  if (!inquiry.could_matter(loading_ns)) return;
  const Trace& trace = inquiry.trace;
  const auto workers = std::ranges::count_if(trace.processes.ids(), [&](ProcessId id) {
    return trace.processes[id].role == ProcessRole::worker &&
           trace.processes[id].parent_pid == trace.processes[inquiry.rank.steps.process].pid;
  });
  std::vector<std::string> evidence;
  if (workers > 0) {
    evidence.push_back(sentence("{} cannot keep up.", counted(workers, "worker")));
  } else if (inquiry.framework == Framework::tensorflow) {
    evidence.emplace_back(
        "That is the time for taking elements from a tf.data pipeline; the trace does not show "
        "whether it prefetches.");
  } else if (trace.capture.source == "gapscope") {
    evidence.emplace_back("It has no workers, so loading and computing take turns.");
  } else {
    evidence.emplace_back("The trace shows no worker processes.");
  }
  // Workers that are too few already share the cores with those to be added.
  // Beside a GPU, the cores have nothing else to do.
  const Estimate first_workers =
      inquiry.what_if.replay() != nullptr ? Estimate{0.8, 0.97, 1} : Estimate{0.7, 0.9, 0.99};
  const bool may_be_parallel = workers > 0 || inquiry.framework == Framework::tensorflow;
  const Estimate share = may_be_parallel ? Estimate{0.3, 0.6, 0.95} : first_workers;
  inquiry.propose({.kind = FindingKind::data_loading,
                   .category = Category::user_code,
                   .summary = sentence("The data loader takes {}", inquiry.a_step(loading_ns)),
                   .evidence = std::move(evidence),
                   .fix = host_cut(share, [](const HostCause& cause) {
                     return cause.activity == Activity::data_loading;
                   })});
}

}  // namespace gapscope
