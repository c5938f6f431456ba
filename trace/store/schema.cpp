#include "trace/store/schema.h"

namespace gapscope::inline trace {

// docs/trace-format.md explains every column.
const char* const kSchemaSql = R"sql(
CREATE TABLE capture(source TEXT, complete INTEGER, windowed INTEGER, dropped INTEGER);
CREATE TABLE warnings(message TEXT PRIMARY KEY, count INTEGER);
CREATE TABLE metadata(key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE processes(id INTEGER PRIMARY KEY, pid INTEGER, parent_pid INTEGER, host TEXT,
  command TEXT, rank INTEGER, role TEXT, ending TEXT, start_ns INTEGER, end_ns INTEGER);
CREATE TABLE devices(device INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE tracks(id INTEGER PRIMARY KEY, process INTEGER, kind TEXT, number INTEGER,
  device INTEGER, name TEXT);
CREATE TABLE labels(id INTEGER PRIMARY KEY, kind TEXT, role TEXT, name TEXT);
CREATE TABLE frames(id INTEGER PRIMARY KEY, file TEXT, function TEXT, line INTEGER, owner TEXT,
  source TEXT, instruction INTEGER);
CREATE TABLE stacks(id INTEGER PRIMARY KEY, caller INTEGER, frame INTEGER, user_frame INTEGER);
CREATE TABLE details(id INTEGER PRIMARY KEY, shapes TEXT, dtypes TEXT, output_shapes TEXT,
  output_dtypes TEXT, bytes INTEGER, direction TEXT, host_memory TEXT, attributes TEXT,
  collective_ranks INTEGER);
CREATE TABLE spans(id INTEGER PRIMARY KEY, start_ns INTEGER, duration_ns INTEGER,
  correlation INTEGER, label INTEGER, track INTEGER, stack INTEGER, detail INTEGER);
CREATE TABLE samples(time_ns INTEGER, track INTEGER, stack INTEGER, native_stack INTEGER,
  activity TEXT, blocked INTEGER, cost_ns INTEGER);
CREATE TABLE thread_clocks(time_ns INTEGER, track INTEGER, cpu_ns INTEGER, run_queue_ns INTEGER,
  operators INTEGER);
CREATE TABLE windows(process INTEGER, start_ns INTEGER, end_ns INTEGER);
CREATE TABLE syncs(process INTEGER, correlation INTEGER, kind TEXT, stream INTEGER,
  awaited_stream INTEGER, record_correlation INTEGER);
CREATE TABLE tensor_edges(producer INTEGER, consumer INTEGER, argument INTEGER, tensor INTEGER);
CREATE TABLE memory_logs(id INTEGER PRIMARY KEY, process INTEGER, device TEXT, framework TEXT,
  is_exact INTEGER, peak_ns INTEGER, peak_bytes INTEGER, peak_reserved_bytes INTEGER,
  most_activation_bytes INTEGER, largest_activation_bytes INTEGER, limit_bytes INTEGER,
  spare_bytes INTEGER, limit_of TEXT, workers INTEGER, copied_bytes INTEGER,
  survived_failures INTEGER);
CREATE TABLE memory_failures(log INTEGER PRIMARY KEY, kind TEXT, time_ns INTEGER, line INTEGER,
  request_bytes INTEGER, held_bytes INTEGER, reserved_bytes INTEGER);
CREATE TABLE memory_lines(log INTEGER, id INTEGER, file TEXT, line INTEGER, function TEXT,
  source TEXT, PRIMARY KEY(log, id)) WITHOUT ROWID;
CREATE TABLE memory_owners(log INTEGER, id INTEGER, line INTEGER, module TEXT, use TEXT,
  freed_in_backward INTEGER, peak_bytes INTEGER, last_bytes INTEGER, PRIMARY KEY(log, id))
  WITHOUT ROWID;
CREATE TABLE memory_readings(log INTEGER, id INTEGER, start_ns INTEGER, end_ns INTEGER,
  least_bytes INTEGER, most_bytes INTEGER, reserved_bytes INTEGER, workers_bytes INTEGER,
  parts INTEGER, PRIMARY KEY(log, id)) WITHOUT ROWID;
CREATE TABLE memory_floors(log INTEGER, id INTEGER, line INTEGER, bytes INTEGER,
  PRIMARY KEY(log, id, line)) WITHOUT ROWID;

CREATE VIEW memory AS
SELECT pid, device, framework, readings.start_ns, readings.end_ns, least_bytes, most_bytes,
  reserved_bytes, workers_bytes
FROM memory_readings AS readings
  JOIN memory_logs AS logs ON logs.id = readings.log
  JOIN processes ON processes.id = logs.process;

CREATE VIEW memory_at_peak AS
SELECT pid, device, framework, lines.file, lines.line, nullif(module, '') AS module, use,
  owners.peak_bytes AS bytes
FROM memory_owners AS owners
  JOIN memory_logs AS logs ON logs.id = owners.log
  JOIN processes ON processes.id = logs.process
  LEFT JOIN memory_lines AS lines ON lines.log = owners.log AND lines.id = owners.line
WHERE owners.peak_bytes > 0;

CREATE VIEW event_details AS
SELECT spans.id, labels.kind, labels.name, spans.start_ns, spans.duration_ns, processes.pid,
  tracks.number AS tid, frames.file, frames.line, frames.function, labels.role, tracks.device,
  spans.correlation, details.shapes, details.dtypes, details.output_shapes, details.output_dtypes,
  details.bytes, details.direction, details.host_memory, details.attributes
FROM spans
  JOIN labels ON labels.id = spans.label
  JOIN tracks ON tracks.id = spans.track
  JOIN processes ON processes.id = tracks.process
  LEFT JOIN stacks ON stacks.id = spans.stack
  LEFT JOIN frames ON frames.id = stacks.user_frame
  LEFT JOIN details ON details.id = spans.detail;

CREATE VIEW events AS
SELECT kind, name, start_ns, duration_ns, pid, tid, file, line FROM event_details
WHERE kind NOT IN ('call', 'scope');
)sql";

}  // namespace gapscope::inline trace
