#include "analyzers/what_if/fix.h"

#include <memory>

namespace gapscope::analyzers {

Fix together(std::vector<Fix> fixes) {
  const auto all = std::make_shared<const std::vector<Fix>>(std::move(fixes));
  Estimate added_ns;
  for (const Fix& fix : *all) added_ns += fix.added_ns;
  return {.host =
              [all](const HostCause& cause) {
                Estimate cut;
                for (const Fix& fix : *all) {
                  if (fix.host) cut = larger_of(cut, fix.host(cause));
                }
                return cut;
              },
          .work =
              [all](WorkIndex work) {
                WorkSaving cut;
                for (const Fix& fix : *all) {
                  const WorkSaving own = fix.work ? fix.work(work) : WorkSaving{};
                  cut = {larger_of(cut.duration, own.duration), larger_of(cut.gap, own.gap)};
                }
                return cut;
              },
          .unblocks =
              [all](EventIndex call) {
                return std::ranges::any_of(
                    *all, [&](const Fix& fix) { return fix.unblocks && fix.unblocks(call); });
              },
          .added_ns = added_ns,
          .is_timed = std::ranges::all_of(*all, &Fix::is_timed)};
}

Fix host_cut(Estimate share, std::function<bool(const HostCause&)> applies) {
  return {.host = [share, applies = std::move(applies)](const HostCause& cause) {
    return applies(cause) ? share : Estimate{};
  }};
}

}  // namespace gapscope::analyzers
