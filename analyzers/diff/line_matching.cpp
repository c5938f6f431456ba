#include "analyzers/diff/line_matching.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace gapscope::analyzers {
namespace {

using Lines = std::vector<const SourceLocation*>;  // of one file, in order
using Files = std::map<std::string, Lines>;

/// Beyond this many pairs of lines, no shift is searched for, as the search is quadratic.
constexpr size_t kMostShiftVotes = 1'000'000;

Files by_file(const std::vector<SourceLocation>& places) {
  Files files;
  for (const SourceLocation& place : places) {
    if (place.known()) files[place.file].push_back(&place);
  }
  for (auto& [file, lines] : files) std::ranges::sort(lines, {}, &SourceLocation::line);
  return files;
}

/// So that reformatting a line does not make it another.
std::string text_of(const SourceLocation& place) {
  std::string text = place.source;
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t'; });
  return text;
}

/// "Model.forward" and "forward" are one function, as named by two Pythons or two profilers.
std::string function_of(const SourceLocation& place) {
  return place.function.substr(place.function.rfind('.') + 1);
}

int64_t common_trailing_names(const std::filesystem::path& a, const std::filesystem::path& b) {
  const std::vector<std::string> first(a.begin(), a.end());
  const std::vector<std::string> second(b.begin(), b.end());
  return std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).first -
         first.rbegin();
}

std::vector<std::pair<const Lines*, const Lines*>> pair_files(const Files& before,
                                                              const Files& after) {
  std::multimap<std::string, const Lines*> by_name;
  std::map<std::string, std::set<const Lines*>> by_text;
  for (const auto& [file, lines] : after) {
    by_name.emplace(std::filesystem::path(file).filename(), &lines);
    for (const SourceLocation* place : lines) {
      if (!place->source.empty()) by_text[text_of(*place)].insert(&lines);
    }
  }
  struct Candidate {
    std::pair<int64_t, int64_t> merit;  // names at the paths' ends, then lines, in common
    const Lines* before;
    const Lines* after;
  };
  std::vector<Candidate> candidates;
  for (const auto& [file, lines] : before) {
    std::map<std::string, Candidate> related;
    const auto relate = [&, own = &lines ](const Lines* other) -> auto& {
      return related.try_emplace(other->front()->file, Candidate{{}, own, other})
          .first->second.merit;
    };
    const auto [first, end] = by_name.equal_range(std::filesystem::path(file).filename());
    for (auto named = first; named != end; ++named)
      relate(named->second).first = common_trailing_names(file, named->second->front()->file);
    for (const SourceLocation* place : lines) {
      for (const Lines* other : by_text[text_of(*place)]) ++relate(other).second;
    }
    for (const auto& [other, candidate] : related) candidates.push_back(candidate);
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::merit);
  std::vector<std::pair<const Lines*, const Lines*>> pairs;
  std::set<const Lines*> taken;
  for (const Candidate& candidate : candidates) {
    if (taken.contains(candidate.before) || taken.contains(candidate.after)) continue;
    taken.insert({candidate.before, candidate.after});
    pairs.emplace_back(candidate.before, candidate.after);
  }
  return pairs;
}

class FileMatcher {
 public:
  FileMatcher(Lines before, Lines after) : before_(std::move(before)), after_(std::move(after)) {}

  void add_matches_to(std::map<SourceLocation, SourceLocation>& matches) {
    // Lines that occur once come first, since they tell how far their neighbours have moved.
    for (const bool only_unique : {true, false}) {
      match_by_text(only_unique, /*in_same_function=*/true);
      match_by_text(only_unique, /*in_same_function=*/false);
    }
    for (const auto& [function, lines] : unmatched_by(function_of)) {
      if (!lines.second.empty()) match_by_position(function, lines.first, lines.second);
    }
    for (const auto& [line, pair] : matched_) matches[*pair.first] = *pair.second;
  }

 private:
  template <typename Key>
  [[nodiscard]] std::map<std::string, std::pair<Lines, Lines>> unmatched_by(Key key_of) const {
    std::map<std::string, std::pair<Lines, Lines>> groups;
    for (const SourceLocation* place : before_) {
      if (!matched_.contains(place->line)) groups[key_of(*place)].first.push_back(place);
    }
    for (const SourceLocation* place : after_) {
      if (!taken_.contains(place)) groups[key_of(*place)].second.push_back(place);
    }
    return groups;
  }

  void match(const SourceLocation* before, const SourceLocation* after) {
    if (matched_.contains(before->line) || !taken_.insert(after).second) return;
    matched_[before->line] = {before, after};
  }

  void match_by_text(bool only_unique, bool in_same_function) {
    const auto key_of = [&](const SourceLocation& place) {
      return place.source.empty()
                 ? ""
                 : text_of(place) + "\n" + (in_same_function ? function_of(place) : "");
    };
    for (const auto& [key, lines] : unmatched_by(key_of)) {
      const auto& [before, after] = lines;
      if (key.empty() || (only_unique && (before.size() != 1 || after.size() != 1))) continue;
      if (before.size() == after.size()) {
        for (size_t i = 0; i < before.size(); ++i) match(before[i], after[i]);
      } else {
        match_nearest(before, after);
      }
    }
  }

  /// Of equal lines, only some of which have time on both sides, pairs those that moved as their
  /// neighbours did.
  void match_nearest(const Lines& before, const Lines& after) {
    if (before.size() * after.size() > kMostShiftVotes) return;
    std::multimap<int64_t, std::pair<const SourceLocation*, const SourceLocation*>> by_distance;
    for (const SourceLocation* old : before) {
      const std::vector<int64_t> shifts = shifts_around(*old, nullptr);
      const int64_t expected = old->line + (shifts.empty() ? 0 : shifts.front());
      for (const SourceLocation* now : after)
        by_distance.emplace(std::abs(now->line - expected), std::pair(old, now));
    }
    for (const auto& [distance, pair] : by_distance) match(pair.first, pair.second);
  }

  /// How far the matched lines just above and below `place` have moved, if they are in `function`.
  [[nodiscard]] std::vector<int64_t> shifts_around(const SourceLocation& place,
                                                   const std::string* function) const {
    std::vector<int64_t> shifts;
    const auto consider = [&](auto neighbour) {
      const auto [old, now] = neighbour->second;
      if (function == nullptr || function_of(*old) == *function)
        shifts.push_back(int64_t{now->line} - old->line);
    };
    const auto below = matched_.lower_bound(place.line);
    if (below != matched_.begin()) consider(std::prev(below));
    if (below != matched_.end()) consider(below);
    return shifts;
  }

  /// The shift under which most of a function's lines meet; of equals, the smallest.
  static int64_t likeliest_shift(const Lines& before, const Lines& after) {
    if (before.size() * after.size() > kMostShiftVotes) return 0;
    std::map<int64_t, int64_t> votes;
    for (const SourceLocation* old : before) {
      for (const SourceLocation* now : after) ++votes[int64_t{now->line} - old->line];
    }
    const auto merit = [](const auto& vote) {
      return std::pair(vote.second, -std::abs(vote.first));
    };
    return std::ranges::max_element(votes, {}, merit)->first;
  }

  /// Lines whose text was edited, or is not in the trace.
  void match_by_position(const std::string& function, const Lines& before, const Lines& after) {
    if (before.empty()) return;
    const auto has_text = [](const SourceLocation* place) { return !place->source.empty(); };
    const bool texts_differ =
        std::ranges::all_of(before, has_text) && std::ranges::all_of(after, has_text);
    const int64_t functions_shift = texts_differ ? 0 : likeliest_shift(before, after);
    for (const SourceLocation* old : before) {
      std::vector<int64_t> shifts = shifts_around(*old, &function);
      if (shifts.empty() && texts_differ) shifts = shifts_around(*old, nullptr);
      if (shifts.empty()) shifts = {functions_shift};
      for (const int64_t shift : shifts) {
        const auto found =
            std::ranges::lower_bound(after, old->line + shift, {}, &SourceLocation::line);
        if (found != after.end() && (*found)->line == old->line + shift) match(old, *found);
      }
    }
  }

  Lines before_;
  Lines after_;
  std::map<int32_t, std::pair<const SourceLocation*, const SourceLocation*>>
      matched_;  // by the line before
  std::set<const SourceLocation*> taken_;
};

}  // namespace

std::map<SourceLocation, SourceLocation> match_lines(const std::vector<SourceLocation>& before,
                                                     const std::vector<SourceLocation>& after) {
  const Files files_before = by_file(before);
  const Files files_after = by_file(after);
  std::map<SourceLocation, SourceLocation> matches;
  for (const auto& [old, now] : pair_files(files_before, files_after))
    FileMatcher(*old, *now).add_matches_to(matches);
  return matches;
}

}  // namespace gapscope::analyzers
