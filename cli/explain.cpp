#include "cli/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "cli/installation.h"
#include "cli/terminal.h"
#include "frameworks/interface/finding_kind.h"
#include "frameworks/interface/memory_advice.h"

namespace gapscope::cli {
namespace {

/// Its first line is its title, after "# ".
std::string page_of(const std::string& kind) {
  const std::filesystem::path path = installed("fixes") / (kind + ".md");
  std::string page;
  if (!std::getline(std::ifstream(path), page, '\0'))
    throw InputError(fmt::format("{} is missing; install gapscope again", path.string()));
  return page;
}

}  // namespace

std::vector<std::string> finding_kinds() {
  const auto& of_time = kNamesOf<frameworks::FindingKind>;
  const auto& of_memory = kNamesOf<frameworks::MemoryFindingKind>;
  std::vector<std::string> kinds(of_time.begin(), of_time.end());
  kinds.insert(kinds.end(), of_memory.begin(), of_memory.end());
  std::erase(kinds, name_of(frameworks::MemoryFindingKind::too_large));  // advice, and no finding
  std::ranges::sort(kinds);
  return kinds;
}

int explain(const std::vector<std::string>& kinds) {
  const std::vector<std::string> known = finding_kinds();
  std::vector<std::string> parts;
  for (const std::string& kind : kinds) {
    if (!std::ranges::binary_search(known, kind))
      throw InputError(
          fmt::format("{} is no kind of finding; `gapscope explain` lists them", kind));
    parts.push_back(page_of(kind));
  }
  if (kinds.empty()) {
    std::string& list = parts.emplace_back();
    for (const std::string& kind : known) {
      const std::string page = page_of(kind);
      list += fmt::format("{:26}{}\n", kind, page.substr(1, page.find('\n') - 1));
    }
  }
  write_all(stdout, fmt::format("{}", fmt::join(parts, "\n")));
  return 0;
}

}  // namespace gapscope::cli
