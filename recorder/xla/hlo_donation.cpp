#include "recorder/xla/hlo_donation.h"

#include <algorithm>

namespace gapscope::recorder {
namespace {

/// Follows a result's buffer backwards, through whatever only hands it on or changes a part.
class BufferTracker {
 public:
  explicit BufferTracker(const HloModule& module) : module_(&module) {}

  /// The entry's parameter of which the result is a copy with a part changed, or null.
  const HloInstruction* updated_parameter(const HloInstruction& root, int64_t position) {
    callers_.clear();
    indices_.clear();
    is_updated_ = false;
    if (root.opcode == "tuple" || root.arrays.size() > 1) indices_.push_back(position);
    for (const HloInstruction* at = &root; at != nullptr && steps_left_-- > 0;
         at = source_of(*at)) {
      if (at->opcode == "parameter" && callers_.empty()) return is_updated_ ? at : nullptr;
    }
    return nullptr;
  }

 private:
  const HloInstruction* source_of(const HloInstruction& at) {
    const std::string_view opcode = at.opcode;
    if (opcode == "parameter") {
      const HloInstruction& caller = *callers_.back();
      callers_.pop_back();
      // Before a branch's argument comes the choice of the branch.
      return &caller.operand(caller.opcode == "conditional" ? 1 : static_cast<size_t>(at.index));
    }
    if (opcode == "fusion" || opcode == "call" || opcode == "while" || opcode == "conditional") {
      callers_.push_back(&at);
      return module_->called_by(at).root;
    }
    if (opcode == "tuple" && !indices_.empty()) {
      const int64_t index = indices_.back();
      indices_.pop_back();
      return &at.operand(static_cast<size_t>(index));
    }
    if (opcode == "get-tuple-element") {
      indices_.push_back(at.index);
    } else if (opcode == "dynamic-update-slice" || opcode == "scatter") {
      is_updated_ = true;
    } else if (opcode != "copy" && opcode != "bitcast" && opcode != "reshape" &&
               opcode != "opt-barrier") {
      return nullptr;
    }
    return &at.operand(0);
  }

  const HloModule* module_;
  std::vector<const HloInstruction*> callers_;
  /// Where the buffer is in the tuples that hold it, the outermost last.
  std::vector<int64_t> indices_;
  bool is_updated_ = false;
  /// For the whole module, which may have cycles.
  int64_t steps_left_ = int64_t{1} << 20U;
};

}  // namespace

MissedDonation missed_donation_of(const HloModule& module) {
  const HloComputation& entry = module.entry();
  std::map<HloArray, int64_t> free_buffers;
  std::set<const HloInstruction*> undonated;
  for (const HloInstruction& each : entry.instructions) {
    if (each.opcode != "parameter" || each.arrays.size() != 1 ||
        module.donated_parameters.contains(each.index))
      continue;
    ++free_buffers[each.array()];
    undonated.insert(&each);
  }
  MissedDonation missed;
  BufferTracker tracker(module);
  for (int64_t position = 0; position < std::ssize(entry.root->arrays); ++position) {
    const HloArray& result = entry.root->arrays[static_cast<size_t>(position)];
    if (module.aliased_results.contains(position) || free_buffers[result]-- <= 0) continue;
    missed.undonated_bytes = std::min(missed.undonated_bytes + result.bytes(), kMostHloCount);
    const HloInstruction* source = tracker.updated_parameter(*entry.root, position);
    if (source != nullptr && source->array() == result && undonated.erase(source) > 0)
      missed.copied_bytes = std::min(missed.copied_bytes + result.bytes(), kMostHloCount);
  }
  return missed;
}

}  // namespace gapscope::recorder
