#include "analyzers/what_if/fix.h"

#include <memory>

namespace gapscope::analyzers {

Fix together(std::vector<Fix> fixes) {
  const auto all = std::make_shared<const std::vector<Fix>>(std::move(fixes));
  Estimate added_ns;
  for (const Fix& fix : *all) added_ns += fix.added_ns;
  return {
      .host =
          [all](const HostCause& cause) {
            Estimate saving;
            for (const Fix& fix : *all) {
              if (fix.host) saving = larger_of(saving, fix.host(cause));
            }
            return saving;
          },
      .work =
          [all](WorkIndex work) {
            WorkSaving saving;
            for (const Fix& fix : *all) {
              const WorkSaving own = fix.work ? fix.work(work) : WorkSaving{};
              saving = {larger_of(saving.duration, own.duration), larger_of(saving.gap, own.gap)};
            }
            return saving;
          },
      .unblocks =
          [all](EventIndex call) {
            return std::ranges::any_of(
                *all, [&](const Fix& fix) { return fix.unblocks && fix.unblocks(call); });
          },
      .added_ns = added_ns,
      .is_timed = std::ranges::all_of(*all, &Fix::is_timed),
      .spares_caches = std::ranges::any_of(*all, &Fix::spares_caches)};
}

Fix reducing_host_time(Estimate share, std::function<bool(const HostCause&)> applies) {
  return {.host = [share, applies = std::move(applies)](const HostCause& cause) {
    return applies(cause) ? share : Estimate{};
  }};
}

}  // namespace gapscope::analyzers
