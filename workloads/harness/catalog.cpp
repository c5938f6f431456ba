#include "workloads/harness/catalog.h"

#define TOML_ENABLE_FORMATTERS 0  // we only read
#include <toml++/toml.h>

#include <fmt/format.h>
#include <cmath>
#include <cstring>
#include <fstream>
#include <set>

#include "base/error.h"

namespace gapscope::workloads {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const toml::source_region& where, std::string_view message) {
  throw InputError(fmt::format("{}:{}: {}", where.path ? *where.path : "",
                               std::max(1U, where.begin.line), message));
}

/// A string, or a number as a command line spells it.
std::string word_of(const toml::node& node, std::string_view key) {
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
  if (!node.is_string() || node.as_string()->get().find('\0') != std::string::npos)
    refuse(node.source(),
           fmt::format("`{}` holds something other than text; put it in quotes", key));
  return node.as_string()->get();
}

/// The entries of one table, of which a misspelt one must not pass unnoticed.
class Fields {
 public:
  Fields(const toml::table& table, const Words& known) : table_(&table) {
    for (const auto& [key, value] : table) {
      if (std::ranges::count(known, key.str()) == 0) {
        refuse(key.source(), fmt::format("`{}` means nothing here; use one of {}", key.str(),
                                         fmt::join(known, ", ")));
      }
    }
  }

  [[nodiscard]] const toml::node* find(std::string_view key) const { return table_->get(key); }

  [[noreturn]] void refuse_at(std::string_view key, std::string_view message) const {
    refuse((find(key) != nullptr ? find(key) : table_)->source(), message);
  }

  [[nodiscard]] std::string text(std::string_view key) const {
    return find(key) != nullptr ? word_of(*find(key), key) : "";
  }

  [[nodiscard]] std::string required_text(std::string_view key) const {
    if (text(key).empty()) refuse_at(key, fmt::format("`{0}` is missing; add {0} = \"...\"", key));
    return text(key);
  }

  [[nodiscard]] bool flag(std::string_view key) const {
    if (find(key) == nullptr) return false;
    if (!find(key)->is_boolean()) refuse_at(key, fmt::format("write `{}` as true or false", key));
    return find(key)->as_boolean()->get();
  }

  [[nodiscard]] Words words(std::string_view key) const {
    if (find(key) == nullptr) return {};
    if (!find(key)->is_array())
      refuse_at(key, fmt::format(R"(`{0}` is not a list; write {0} = ["...", "..."])", key));
    Words words;
    for (const toml::node& element : *find(key)->as_array()) words.push_back(word_of(element, key));
    return words;
  }

  [[nodiscard]] const toml::table* table(std::string_view key) const {
    if (find(key) != nullptr && !find(key)->is_table())
      refuse_at(key, fmt::format("`{0}` is not a table; write {0} = {{ ... = ... }}", key));
    return find(key) != nullptr ? find(key)->as_table() : nullptr;
  }

  /// Its entries are added to those of `inherited`.
  [[nodiscard]] Variables variables(std::string_view key, Variables inherited = {}) const {
    if (table(key) == nullptr) return inherited;
    for (const auto& [name, value] : *table(key))
      inherited[std::string(name.str())] = word_of(value, name.str());
    return inherited;
  }

  /// Those under the heading [[`heading`]], of which there must be one, each with its own name.
  [[nodiscard]] std::vector<Fields> named_tables(std::string_view heading,
                                                 const Words& known) const {
    const std::string_view key = heading.substr(heading.rfind('.') + 1);
    if (find(key) == nullptr || !find(key)->is_array_of_tables())
      refuse_at(key, fmt::format("no {} is listed; begin each with [[{}]]", key, heading));
    std::vector<Fields> tables;
    std::set<std::string> names;
    for (const toml::node& element : *find(key)->as_array()) {
      const Fields& fields = tables.emplace_back(*element.as_table(), known);
      if (!names.insert(fields.required_text("name")).second) {
        fields.refuse_at(
            "name", fmt::format("another {} is named {}; rename one", key, fields.text("name")));
      }
    }
    return tables;
  }

 private:
  const toml::table* table_;
};

bool has_shell_line(const Fields& fields) {
  return fields.find("command") != nullptr && !fields.find("command")->is_array();
}

Words command_of(const Fields& fields) {
  if (!has_shell_line(fields)) return fields.words("command");
  std::string line = fields.text("command");
  line.erase(line.find_last_not_of(" \t\r\n") + 1);
  return line.empty() ? Words{} : Words{line};
}

std::optional<std::vector<analyzers::FindingKind>> fixes_of(const Fields& fields) {
  if (fields.find("fixes") == nullptr) return {};
  std::vector<analyzers::FindingKind> kinds;
  for (const std::string& name : fields.words("fixes")) {
    if (name_of(kinds.emplace_back(from_name<analyzers::FindingKind>(name))) != name) {
      fields.refuse_at("fixes", fmt::format("{} is no kind of finding; use any of {}", name,
                                            fmt::join(kNamesOf<analyzers::FindingKind>, ", ")));
    }
  }
  return kinds;
}

Variant variant_of(const Fields& fields, const Variables& environment) {
  Variant variant{.name = fields.text("name"),
                  .program = fields.text("program"),
                  .interpreter = fields.text("interpreter"),
                  .command = command_of(fields),
                  .is_shell_line = has_shell_line(fields),
                  .arguments = fields.words("arguments"),
                  .environment = fields.variables("environment", environment),
                  .modules = fields.words("modules"),
                  .devices = fields.words("devices"),
                  .improves = fields.text("improves"),
                  .fixes = fixes_of(fields),
                  .is_floor = fields.flag("floor"),
                  .is_quick = fields.flag("quick")};
  if (variant.program.empty() == variant.command.empty()) {
    fields.refuse_at("command", fmt::format(R"({} needs either command = "..." or program = "...")",
                                            variant.name));
  }
  for (const std::string& device : variant.devices) {
    if (device != "cpu" && device != "cuda")
      fields.refuse_at("devices", fmt::format("{} is no device; use cpu or cuda", device));
  }
  return variant;
}

std::optional<Sweep> sweep_of(const Fields& workload) {
  if (workload.table("sweep") == nullptr) return {};
  const Fields fields(*workload.table("sweep"), {"option", "values"});
  Sweep sweep{fields.required_text("option"), fields.words("values")};
  if (sweep.values.size() < 2) fields.refuse_at("values", "give the sweep two or more `values`");
  return sweep;
}

Workload workload_of(const Fields& fields, const Variables& environment) {
  Workload workload{.name = fields.text("name"),
                    .description = fields.text("description"),
                    .arguments = fields.words("arguments"),
                    .sweep = sweep_of(fields)};
  if (const toml::node* tolerance = fields.find("tolerance")) {
    workload.tolerance = tolerance->value_or(-1.0);
    if (!std::isfinite(workload.tolerance) || workload.tolerance < 0)
      fields.refuse_at("tolerance", "write `tolerance` as a number of 0 or more, such as 1e-4");
  }
  const std::vector<Fields> tables = fields.named_tables(
      "workload.variant", {"name", "command", "program", "interpreter", "arguments", "environment",
                           "modules", "devices", "improves", "fixes", "floor", "quick"});
  for (const Fields& table : tables) {
    workload.variants.push_back(variant_of(table, fields.variables("environment", environment)));
    if (std::ranges::count(workload.variants, true, &Variant::is_floor) > 1)
      table.refuse_at("floor", "another variant is the floor already; keep one");
    const std::string improved = table.text("improves");
    const auto is_improved = [&](const Fields& other) {
      return &other != &table && other.text("name") == improved;
    };
    if (!improved.empty() && std::ranges::none_of(tables, is_improved)) {
      table.refuse_at("improves",
                      fmt::format("{} has no other variant named {}; check the spelling",
                                  workload.name, improved));
    }
  }
  return workload;
}

toml::table parsed(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path)) {
    throw InputError(fmt::format("cannot read {}: {}; name a TOML file of workloads", path.string(),
                                 std::strerror(file ? EISDIR : errno)));
  }
  try {
    return toml::parse(std::string(std::istreambuf_iterator<char>(file), {}), path.string());
  } catch (const toml::parse_error& error) {
    refuse(error.source(), fmt::format("{}; the file must be TOML, in UTF-8", error.description()));
  }
}

}  // namespace

Catalog read_catalog(const fs::path& path) {
  const toml::table document = parsed(path);
  const Fields fields(document, {"workload", "environment", "install"});
  Catalog catalog{.path = fs::absolute(path).lexically_normal(),
                  .install = fields.variables("install")};
  for (const Fields& table : fields.named_tables(
           "workload",
           {"name", "description", "tolerance", "arguments", "environment", "sweep", "variant"})) {
    catalog.workloads.push_back(workload_of(table, fields.variables("environment")));
  }
  return catalog;
}

}  // namespace gapscope::workloads
