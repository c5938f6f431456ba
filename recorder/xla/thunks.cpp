#include "recorder/xla/thunks.h"

#include <algorithm>
#include <unordered_map>

#include "formats/input/proto_fields.h"
#include "formats/xplane/xplane_fields.h"
#include "trace/model/trace.h"

namespace gapscope::recorder {
namespace {

using namespace formats::xplane;

/// Thunks that a thread runs one right after another are at most this far apart.
constexpr int64_t kChainGapNs = 20'000;

using Names = std::unordered_map<int64_t, std::string_view>;

Names names_in(std::string_view plane, PlaneField table) {
  Names names;
  formats::for_fields(plane, [&](const formats::ProtoValue& entry) {
    if (entry.field != table) return;
    names[formats::find_field(entry.bytes, kMapKey).number] =
        formats::find_field(formats::find_field(entry.bytes, kMapValue).bytes, kMetadataName).bytes;
  });
  return names;
}

int64_t as_time(int64_t ns) { return std::clamp<int64_t>(ns, 0, kTimeLimitNs - 1); }

class ThunkReader {
 public:
  void read_plane(std::string_view plane) {
    stat_names_ = names_in(plane, kPlaneStatMetadata);
    event_names_ = names_in(plane, kPlaneEventMetadata);
    formats::for_fields(plane, [&](const formats::ProtoValue& value) {
      if (value.field == kPlaneLine) read_line(value.bytes);
      if (value.field != kPlaneStat) return;
      const XStat stat = read_stat(value.bytes, stat_names_);
      if (stat.name == "profile_start_time") origin_ns_ = stat.number;
    });
  }

  std::vector<Thunk> finish(int64_t wall_clock_lead_ns) && {
    // A thunk that hands its work to a pool returns at once, and a marker tells of its end.
    for (const Marker& marker : markers_) {
      const auto begun = by_flow_.find(marker.flow);
      if (begun == by_flow_.end()) continue;
      Thunk& thunk = thunks_[begun->second];
      // The marker comes only after the successors that the finishing thread went on to run.
      const int64_t end_ns = marker.chain_ns > thunk.end_ns ? marker.chain_ns : marker.time_ns;
      thunk.end_ns = std::max(thunk.end_ns, end_ns);
    }
    const auto shift_ns = static_cast<int64_t>(static_cast<uint64_t>(origin_ns_) -
                                               static_cast<uint64_t>(wall_clock_lead_ns));
    for (Thunk& thunk : thunks_) {
      thunk.start_ns = as_time(thunk.start_ns + as_time(shift_ns));
      thunk.end_ns = as_time(thunk.end_ns + as_time(shift_ns));
    }
    std::ranges::stable_sort(thunks_, {}, &Thunk::start_ns);
    return std::move(thunks_);
  }

 private:
  struct Marker {
    int64_t flow;
    int64_t time_ns;
    int64_t chain_ns;  // since when its thread had been running thunks without a break
  };
  struct XEvent {
    std::string_view name;
    Thunk thunk;
    int64_t flow = 0;
  };

  XEvent read_event(std::string_view message, int64_t line_start_ns) {
    XEvent event;
    int64_t duration_ns = 0;
    formats::for_fields(message, [&](const formats::ProtoValue& value) {
      if (value.field == kEventMetadata) event.name = event_names_[value.number];
      if (value.field == kEventOffsetPs) event.thunk.start_ns = as_time(value.number / 1000);
      if (value.field == kEventDurationPs) duration_ns = as_time(value.number / 1000);
      if (value.field != kEventStat) return;
      const XStat stat = read_stat(value.bytes, stat_names_);
      if (stat.name == "hlo_op") event.thunk.instruction = stat.text;
      if (stat.name == "hlo_module") event.thunk.program = stat.text;
      if (stat.name == "program_id") event.thunk.program_id = stat.number;
      if (stat.name == "run_id") event.thunk.run_id = stat.number;
      if (stat.name == "_p" || stat.name == "_c") event.flow = stat.number;
    });
    event.thunk.start_ns += line_start_ns;
    event.thunk.end_ns = event.thunk.start_ns + duration_ns;
    return event;
  }

  void read_line(std::string_view line) {
    const int64_t line_start_ns = as_time(formats::find_field(line, kLineStartNs).number);
    int64_t chain_start_ns = 0;
    int64_t chain_end_ns = -kTimeLimitNs;
    formats::for_fields(line, [&](const formats::ProtoValue& value) {
      if (value.field != kLineEvent) return;
      const auto [name, thunk, flow] = read_event(value.bytes, line_start_ns);
      if (name == "H2D Dispatch") thunks_.push_back(thunk);
      const bool is_marker = name.starts_with("end: ");
      if (!is_marker && thunk.instruction.empty()) return;
      if (thunk.start_ns - chain_end_ns > kChainGapNs) chain_start_ns = thunk.start_ns;
      chain_end_ns = std::max(chain_end_ns, thunk.end_ns);
      if (is_marker) return markers_.push_back({flow, thunk.start_ns, chain_start_ns});
      if (flow != 0) by_flow_[flow] = thunks_.size();
      thunks_.push_back(thunk);
    });
  }

  Names stat_names_;
  Names event_names_;
  int64_t origin_ns_ = 0;
  std::vector<Thunk> thunks_;
  std::vector<Marker> markers_;
  std::unordered_map<int64_t, size_t> by_flow_;
};

}  // namespace

std::vector<Thunk> read_thunks(std::string_view xspace, int64_t wall_clock_lead_ns) {
  ThunkReader reader;
  formats::for_fields(xspace, [&](const formats::ProtoValue& value) {
    if (value.field == kSpacePlane) reader.read_plane(value.bytes);
  });
  return std::move(reader).finish(wall_clock_lead_ns);
}

}  // namespace gapscope::recorder
