#include "trace/store/memory_tables.h"

#include <fmt/format.h>

#include "base/text.h"
#include "trace/secrets/secrets.h"
#include "trace/store/inserter.h"

namespace gapscope::inline trace {
namespace {

void delete_rows_from(sqlite::Database& database, std::string_view table, size_t log,
                      size_t first_id) {
  database.execute(fmt::format("DELETE FROM {} WHERE log = {} AND id >= {}", table, log, first_id));
}

template <typename Row>
size_t first_difference(const std::vector<Row>& rows, const std::vector<Row>& stored) {
  return static_cast<size_t>(std::ranges::mismatch(rows, stored).in1 - rows.begin());
}

void write_readings(sqlite::Database& database, size_t id, const MemoryLog& log, size_t first) {
  delete_rows_from(database, "memory_readings", id, first);
  delete_rows_from(database, "memory_floors", id, first);
  Inserter reading(database, "memory_readings", 9);
  Inserter floor(database, "memory_floors", 4);
  for (size_t i = first; i < log.readings.size(); ++i) {
    const MemoryReading& r = log.readings[i];
    reading(id, i, r.start_ns, r.end_ns, r.least_bytes, r.most_bytes, Nullable{r.reserved_bytes, 0},
            Nullable{r.workers_bytes, 0}, r.parts);
    for (size_t line = 0; line < log.lines.size(); ++line) {
      if (r.floor_of(line) != (i > 0 ? log.readings[i - 1].floor_of(line) : 0))
        floor(id, i, line, r.floor_of(line));
    }
  }
}

void write_log(sqlite::Database& database, size_t id, const MemoryLog& log,
               const MemoryLog& stored) {
  Inserter(database, "memory_logs", 16)(id, log.process, log.device, log.framework, log.is_exact,
                                        log.peak_ns, log.peak_bytes, log.peak_reserved_bytes,
                                        log.most_activation_bytes, log.largest_activation_bytes,
                                        log.limit_bytes, log.spare_bytes, log.limit, log.workers,
                                        log.copied_bytes, log.survived_failures);
  database.execute(fmt::format("DELETE FROM memory_failures WHERE log = {}", id));
  if (const std::optional<MemoryFailure>& f = log.failure) {
    Inserter(database, "memory_failures", 7)(id, f->kind, f->time_ns, f->line, f->request_bytes,
                                             f->held_bytes, f->reserved_bytes);
  }
  const size_t first_line = std::max<size_t>(1, first_difference(log.lines, stored.lines));
  delete_rows_from(database, "memory_lines", id, first_line);
  Inserter line(database, "memory_lines", 6);
  for (size_t i = first_line; i < log.lines.size(); ++i) {
    const MemoryLine& l = log.lines[i];
    line(id, i, l.file, l.line, l.function, l.source);
  }
  delete_rows_from(database, "memory_owners", id, log.owners.size());
  Inserter owner(database, "memory_owners", 8);
  for (size_t i = 0; i < log.owners.size(); ++i) {
    const MemoryOwner& o = log.owners[i];
    if (i >= stored.owners.size() || o != stored.owners[i])
      owner(id, i, o.line, o.module, o.use, o.freed_in_backward, o.peak_bytes, o.last_bytes);
  }
  write_readings(database, id, log, first_difference(log.readings, stored.readings));
}

class MemoryReader {
 public:
  explicit MemoryReader(sqlite::Database& database) : database_(&database) {}

  std::optional<std::vector<MemoryLog>> read(size_t process_id_limit) {
    read_logs(process_id_limit);
    read_owners();
    read_readings();
    return is_sound_ ? std::optional(std::move(logs_)) : std::nullopt;
  }

 private:
  using Row = sqlite::Statement;

  void read_logs(size_t process_id_limit) {
    Row r(*database_,
          "SELECT id, process, device, framework, is_exact, peak_ns, peak_bytes, "
          "peak_reserved_bytes, most_activation_bytes, largest_activation_bytes, limit_bytes, "
          "spare_bytes, limit_of, workers, copied_bytes, survived_failures FROM memory_logs "
          "ORDER BY id");
    while (is_sound_ && r.step()) {
      expect(r.integer(0) == std::ssize(logs_) && r.integer(1) > 0);
      logs_.push_back({static_cast<ProcessId>(below(r, 1, process_id_limit)), text(r, 2),
                       text(r, 3), r.integer(4) != 0, time(r, 5), size(r, 6), size(r, 7),
                       size(r, 8), size(r, 9), size(r, 10), size(r, 11),
                       from_name<MemoryLimit>(r.text(12)), size(r, 13), size(r, 14), std::nullopt,
                       size(r, 15)});
    }
  }

  void read_owners() {
    for_rows("id, file, line, function, source FROM memory_lines", [&](MemoryLog& log,
                                                                       const Row& r) {
      expect(below(r, 1, kMostMemoryLines) == log.lines.size());
      log.lines.push_back({text(r, 2), static_cast<int32_t>(r.integer(3)), text(r, 4), text(r, 5)});
    });
    for_rows("id, line, module, use, freed_in_backward, peak_bytes, last_bytes FROM memory_owners",
             [&](MemoryLog& log, const Row& r) {
               log.owners.push_back({below(r, 2, log.lines.size()), text(r, 3),
                                     from_name<MemoryUse>(r.text(4)), r.integer(5) != 0, size(r, 6),
                                     size(r, 7)});
             });
    for_rows("kind, time_ns, line, request_bytes, held_bytes, reserved_bytes FROM memory_failures",
             [&](MemoryLog& log, const Row& r) {
               log.failure = {from_name<MemoryFailureKind>(r.text(1)),
                              time(r, 2),
                              below(r, 3, log.lines.size()),
                              size(r, 4),
                              size(r, 5),
                              size(r, 6)};
             });
  }

  void read_readings() {
    constexpr int64_t kAsBefore = -1;
    for_rows(
        "id, start_ns, end_ns, least_bytes, most_bytes, reserved_bytes, workers_bytes, parts "
        "FROM memory_readings",
        [&](MemoryLog& log, const Row& r) {
          expect(below(r, 1, kMostMemoryReadings) == log.readings.size());
          log.readings.push_back({time(r, 2), time(r, 3), size(r, 4), size(r, 5), size(r, 6),
                                  size(r, 7), size(r, 8),
                                  std::vector(log.lines.size(), kAsBefore)});
        });
    for_rows("id, line, bytes FROM memory_floors", [&](MemoryLog& log, const Row& r) {
      const size_t reading = below(r, 1, log.readings.size());
      if (is_sound_) log.readings[reading].floors[below(r, 2, log.lines.size())] = size(r, 3);
    });
    for (MemoryLog& log : logs_) {
      std::vector<int64_t> floors(log.lines.size());
      for (MemoryReading& reading : log.readings) {
        for (size_t line = 0; line < floors.size(); ++line) {
          if (reading.floors[line] != kAsBefore) floors[line] = reading.floors[line];
        }
        reading.floors = floors;
      }
    }
  }

  /// The log's id comes before the given columns.
  template <typename Visit>
  void for_rows(std::string_view selection, const Visit& visit) {
    Row row(*database_, fmt::format("SELECT log, {} ORDER BY 1, 2", selection));
    while (is_sound_ && row.step()) {
      const size_t log = below(row, 0, logs_.size());
      if (is_sound_) visit(logs_[log], row);
    }
  }

  bool expect(bool holds) {
    is_sound_ = is_sound_ && holds;
    return holds;
  }
  size_t below(const Row& row, int column, size_t limit) {
    const auto value = static_cast<size_t>(row.integer(column));
    return expect(value < limit) ? value : 0;
  }
  int64_t size(const Row& row, int column) {
    return static_cast<int64_t>(below(row, column, kMemoryLimitBytes));
  }
  int64_t time(const Row& row, int column) {
    const int64_t value = row.integer(column);
    return expect(value > -kTimeLimitNs && value < kTimeLimitNs) ? value : 0;
  }
  static std::string text(const Row& row, int column) {
    return valid_utf8(masked(row.text(column)));
  }

  sqlite::Database* database_;
  std::vector<MemoryLog> logs_;
  bool is_sound_ = true;
};

}  // namespace

void write_memory(sqlite::Database& database, std::span<const MemoryLog> logs,
                  std::span<const MemoryLog> stored) {
  const MemoryLog none;
  for (size_t id = 0; id < logs.size(); ++id) {
    const MemoryLog& before = id < stored.size() ? stored[id] : none;
    if (logs[id] != before) write_log(database, id, logs[id], before);
  }
  if (logs.size() >= stored.size()) return;
  database.execute(fmt::format("DELETE FROM memory_logs WHERE id >= {}", logs.size()));
  for (const char* table : {"failures", "lines", "owners", "readings", "floors"})
    database.execute(fmt::format("DELETE FROM memory_{} WHERE log >= {}", table, logs.size()));
}

std::optional<std::vector<MemoryLog>> read_memory(sqlite::Database& database,
                                                  size_t process_id_limit) {
  if (database.integer("SELECT count(*) FROM sqlite_master WHERE name = 'memory_logs'") == 0)
    return std::vector<MemoryLog>();
  return MemoryReader(database).read(process_id_limit);
}

}  // namespace gapscope::inline trace
