// Events in rows in which none overlap, each under a pyramid of summaries. Drawing a row then costs
// what its pixels do, whatever the number of its events. It takes 7 bytes an event.
#pragma once

#include <array>

#include "analyzers/timeline/timeline.h"

namespace gapscope::viewer {

/// A place in the order of all rows of a trace, in which each row's events are adjacent.
using Position = uint32_t;

struct Positions {
  Position first = 0;
  Position end = 0;

  [[nodiscard]] bool empty() const { return first >= end; }
  [[nodiscard]] uint32_t count() const { return empty() ? 0 : end - first; }
};

/// What is drawn as one rectangle: an event, or neighbours that are too small to tell apart.
struct Block {
  Interval at;
  Positions events;
  Position longest = 0;
  LabelId label{};  // of the longest
  int64_t longest_ns = 0;
};

class Rows {
 public:
  /// A track's rows, the outermost first.
  struct Stack {
    size_t first = 0;
    size_t count = 0;
  };
  static constexpr size_t kMostRowsInStack = 250;
  /// Each has a stack of its own: scopes may cross other events, and Python calls nest deeply.
  enum class Layer { scopes, events, calls };

  explicit Rows(const analyzers::Timeline& timeline);

  [[nodiscard]] Stack stack_of(TrackId track, Layer layer) const {
    return stacks_[index_of(track)][static_cast<size_t>(layer)];
  }
  [[nodiscard]] size_t row_count() const { return rows_.size(); }
  [[nodiscard]] Positions all_of(size_t row) const { return rows_[row].events; }
  /// Those that reach into `range`; an instant counts as one nanosecond.
  [[nodiscard]] Positions within(size_t row, Interval range) const;

  [[nodiscard]] size_t size() const { return order_.size(); }
  [[nodiscard]] analyzers::EventIndex event_at(Position position) const { return order_[position]; }
  [[nodiscard]] Interval interval_at(Position position) const {
    return timeline_->interval(order_[position]);
  }

  struct Location {
    size_t row = 0;
    Position position = 0;
  };
  /// Nothing for an event beyond the deepest row.
  [[nodiscard]] std::optional<Location> locate(analyzers::EventIndex event) const;
  [[nodiscard]] size_t events_too_deep() const { return events_too_deep_; }

  /// Replaces `blocks` with those that reach into `range`, in order. Neighbours that together span
  /// no more than `fold_ns` become one.
  void blocks_in(size_t row, Interval range, int64_t fold_ns, std::vector<Block>& blocks) const;

 private:
  struct Node {
    Interval at;
    int64_t longest_ns = 0;
    Position longest = 0;
    LabelId label{};
  };
  struct Row {
    Positions events;
    /// From groups of events up to a single node.
    std::vector<std::vector<Node>> levels;
  };
  class Folder;

  void add_stack(TrackId track, Layer layer);
  void build_pyramid(Row& row) const;
  [[nodiscard]] Node node_of(Position position) const;

  const analyzers::Timeline* timeline_;
  std::vector<analyzers::EventIndex> order_;
  std::vector<Row> rows_;
  std::vector<std::array<Stack, 3>> stacks_;  // by track and layer
  size_t events_too_deep_ = 0;
};

}  // namespace gapscope::viewer
