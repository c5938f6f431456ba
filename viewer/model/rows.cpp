#include "viewer/model/rows.h"

namespace gapscope::viewer {
namespace {

constexpr size_t kEventsPerLeaf = 16;
constexpr size_t kChildrenPerNode = 4;

bool ends_before(Interval at, int64_t time_ns) {
  return at.end_ns <= time_ns && at.start_ns < time_ns;
}

Rows::Layer layer_of(EventKind kind) {
  if (kind == EventKind::scope) return Rows::Layer::scopes;
  return kind == EventKind::call ? Rows::Layer::calls : Rows::Layer::events;
}

}  // namespace

Rows::Rows(const analyzers::Timeline& timeline)
    : timeline_(&timeline), stacks_(timeline.trace().tracks.id_limit()) {
  order_.reserve(timeline.trace().events.size());
  for (const TrackId track : timeline.trace().tracks.ids()) {
    for (const Layer layer : {Layer::scopes, Layer::events, Layer::calls}) add_stack(track, layer);
  }
  for (Row& row : rows_) build_pyramid(row);
}

// The first free row is an event's depth where events nest, and still serves where they cross.
void Rows::add_stack(TrackId track, Layer layer) {
  constexpr uint8_t kLeftOut = UINT8_MAX;
  const std::span<const analyzers::EventIndex> events =
      layer == Layer::scopes ? timeline_->scopes(track) : timeline_->events(track);
  std::vector<uint8_t> depths(events.size(), kLeftOut);
  std::vector<int64_t> free_at_ns;
  std::vector<Position> counts;
  for (size_t i = 0; i < events.size(); ++i) {
    if (layer_of(timeline_->label(events[i]).kind) != layer) continue;
    const Interval at = timeline_->interval(events[i]);
    size_t depth = 0;
    while (depth < free_at_ns.size() && free_at_ns[depth] > at.start_ns) ++depth;
    if (depth == kMostRowsInStack) {
      ++events_too_deep_;
      continue;
    }
    if (depth == counts.size()) {
      free_at_ns.push_back(0);
      counts.push_back(0);
    }
    free_at_ns[depth] = at.end_ns;
    ++counts[depth];
    depths[i] = static_cast<uint8_t>(depth);
  }
  const size_t first_row = rows_.size();
  stacks_[index_of(track)][static_cast<size_t>(layer)] = {first_row, counts.size()};
  for (const Position count : counts) {
    const auto first = static_cast<Position>(order_.size());
    rows_.push_back({{first, first}});
    order_.resize(first + count);
  }
  for (size_t i = 0; i < events.size(); ++i) {
    if (depths[i] != kLeftOut) order_[rows_[first_row + depths[i]].events.end++] = events[i];
  }
}

Rows::Node Rows::node_of(Position position) const {
  const Event& event = (*timeline_)[order_[position]];
  return {{event.start_ns, event.end_ns()}, event.duration_ns, position, event.label};
}

void Rows::build_pyramid(Row& row) const {
  const auto add_level = [&](size_t count, size_t group, const auto& child_at) {
    std::vector<Node> level;
    level.reserve((count + group - 1) / group);
    for (size_t i = 0; i < count; ++i) {
      const Node child = child_at(i);
      if (i % group == 0) level.push_back(child);
      Node& parent = level.back();
      const Interval at{parent.at.start_ns, child.at.end_ns};
      if (child.longest_ns > parent.longest_ns) parent = child;
      parent.at = at;
    }
    row.levels.push_back(std::move(level));
  };
  add_level(row.events.count(), kEventsPerLeaf,
            [&](size_t i) { return node_of(row.events.first + static_cast<Position>(i)); });
  while (row.levels.back().size() > 1) {
    add_level(row.levels.back().size(), kChildrenPerNode,
              [&](size_t i) { return row.levels.back()[i]; });
  }
}

Positions Rows::within(size_t row, Interval range) const {
  const Interval whole = rows_[row].levels.back().front().at;
  const Positions all = rows_[row].events;
  if (ends_before(whole, range.start_ns)) return {all.end, all.end};
  if (whole.start_ns >= range.end_ns) return {all.first, all.first};
  const auto end = order_.begin() + all.end;
  const auto first =
      std::partition_point(order_.begin() + all.first, end, [&](analyzers::EventIndex event) {
        return ends_before(timeline_->interval(event), range.start_ns);
      });
  const auto last = std::partition_point(first, end, [&](analyzers::EventIndex event) {
    return (*timeline_)[event].start_ns < range.end_ns;
  });
  return {static_cast<Position>(first - order_.begin()),
          static_cast<Position>(last - order_.begin())};
}

std::optional<Rows::Location> Rows::locate(analyzers::EventIndex event) const {
  const Event& sought = (*timeline_)[event];
  const Stack stack = stack_of(sought.track, layer_of(timeline_->label(event).kind));
  for (size_t row = stack.first; row < stack.first + stack.count; ++row) {
    const Positions there = within(row, {sought.start_ns, sought.start_ns + 1});
    for (Position position = there.first; position < there.end; ++position) {
      if (order_[position] == event) return Location{row, position};
    }
  }
  return {};
}

/// Descends a pyramid only where a node is both in view and too wide to fold.
class Rows::Folder {
 public:
  Folder(const Rows& rows, const Row& row, Interval range, int64_t fold_ns,
         std::vector<Block>& blocks)
      : rows_(&rows), row_(&row), range_(range), fold_ns_(fold_ns), blocks_(&blocks) {}

  void visit(size_t level, size_t index, size_t events_per_node) {
    const Node& node = row_->levels[level][index];
    if (!is_in_view(node)) return;
    const size_t first = row_->events.first + index * events_per_node;
    const Positions events{
        static_cast<Position>(first),
        static_cast<Position>(std::min<size_t>(first + events_per_node, row_->events.end))};
    if (node.at.duration_ns() <= fold_ns_) return add(node, events);
    if (level == 0) {
      for (Position position = events.first; position < events.end; ++position) {
        const Node event = rows_->node_of(position);
        if (is_in_view(event)) add(event, {position, position + 1});
      }
      return;
    }
    const size_t end = std::min((index + 1) * kChildrenPerNode, row_->levels[level - 1].size());
    for (size_t child = index * kChildrenPerNode; child < end; ++child)
      visit(level - 1, child, events_per_node / kChildrenPerNode);
  }

 private:
  [[nodiscard]] bool is_in_view(const Node& node) const {
    return node.at.start_ns < range_.end_ns && !ends_before(node.at, range_.start_ns);
  }

  void add(const Node& node, Positions events) {
    if (blocks_->empty() || node.at.end_ns - blocks_->back().at.start_ns > fold_ns_)
      return blocks_->push_back({node.at, events, node.longest, node.label, node.longest_ns});
    Block& block = blocks_->back();
    block.at.end_ns = node.at.end_ns;
    block.events.end = events.end;
    if (node.longest_ns > block.longest_ns)
      block = {block.at, block.events, node.longest, node.label, node.longest_ns};
  }

  const Rows* rows_;
  const Row* row_;
  Interval range_;
  int64_t fold_ns_;
  std::vector<Block>* blocks_;
};

void Rows::blocks_in(size_t row, Interval range, int64_t fold_ns,
                     std::vector<Block>& blocks) const {
  blocks.clear();
  const size_t top = rows_[row].levels.size() - 1;
  size_t events_per_node = kEventsPerLeaf;
  for (size_t level = 0; level < top; ++level) events_per_node *= kChildrenPerNode;
  Folder(*this, rows_[row], range, fold_ns, blocks).visit(top, 0, events_per_node);
}

}  // namespace gapscope::viewer
