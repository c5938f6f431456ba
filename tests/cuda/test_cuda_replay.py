"""Replays real NVIDIA recordings through the stand-in, the collector, the spool and SQLite.

GAPSCOPE_TEST_TRACES names their folder, whose expected.json was made by an independent reader.
"""

import json
import os
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cuda_support import PROGRAMS, Trace, gapscope, record

pytestmark = pytest.mark.slow

FOLDER = os.environ.get("GAPSCOPE_TEST_TRACES")
EXPECTED = json.loads(Path(FOLDER, "expected.json").read_text())["files"] if FOLDER else {}
NVIDIA = [name for name in EXPECTED if "amd" not in name and "mi300" not in name]

# CUPTI's numbers.
COPY_KINDS = {"HtoD": 1, "DtoH": 2, "DtoD": 8, "HtoH": 9, "PtoP": 10}
MEMORY_KINDS = {"pageable": 1, "pinned": 2}
DEVICE_MEMORY = 3
SYNC_TYPES = {"event": 1, "stream_wait": 2, "stream": 3, "device": 4}
NONE = 2**32 - 1

FROM_CUPTI = "('api', 'kernel', 'copy', 'memset')"
# XPlane names a launch after its kernel, which CUPTI never does.
FUNCTION_NAME = (
    "iif(role = 'launch' AND labels.name NOT LIKE 'cu%Launch%', 'cuLaunchKernel', labels.name)"
)
# A replayed thread's id is this plus its track in the import; no real thread has such an id.
FIRST_TID = 2**23


def first_ns(trace, condition):
    return trace.rows(
        "SELECT min(spans.start_ns) FROM spans JOIN labels ON labels.id = label"
        f" JOIN tracks ON tracks.id = track WHERE labels.kind IN {FROM_CUPTI} AND {condition}"
    )[0][0]


def script_lines(imported, process):
    origin_ns = first_ns(imported, f"process = {process}")
    for row in imported.rows(
        f"SELECT labels.kind, {FUNCTION_NAME}, start_ns, duration_ns, correlation, track, number,"
        " device, bytes, direction, host_memory FROM spans JOIN labels ON labels.id = label"
        " JOIN tracks ON tracks.id = track LEFT JOIN details ON details.id = detail"
        f" WHERE process = {process} AND labels.kind IN {FROM_CUPTI}"
    ):
        kind, name, start, duration, correlation, track, stream, device, size, way, memory = row
        host = MEMORY_KINDS.get(memory, 0)
        ends = [host if side == "H" else DEVICE_MEMORY for side in (way or "DtoD")[::3]]
        place = FIRST_TID + track if kind == "api" else stream
        times = start - origin_ns, start - origin_ns + duration
        copy = size or 0, COPY_KINDS.get(way, 0), *ends
        yield kind, *times, correlation % 2**32, place, device or 0, *copy, name
    for kind, correlation, recorded_by, stream, device, awaited, awaited_device in imported.rows(
        "SELECT syncs.kind, correlation, record_correlation, own.number, own.device,"
        " other.number, other.device FROM syncs LEFT JOIN tracks AS own ON own.id = stream"
        f" LEFT JOIN tracks AS other ON other.id = awaited_stream WHERE syncs.process = {process}"
    ):
        # Each record of an event stands for an event of its own.
        if recorded_by and awaited is not None:
            yield "event", 0, 0, recorded_by, awaited, awaited_device, recorded_by, 0, 0, 0, "-"
        place = NONE if stream is None else stream
        yield (
            "sync",
            0,
            0,
            correlation,
            place,
            device or 0,
            recorded_by,
            SYNC_TYPES[kind],
            0,
            0,
            "-",
        )


def replay(imported, folder):
    """Returns the trace, and each of the import's processes with its counterpart there."""
    commands = {}
    for (process,) in imported.rows("SELECT id FROM processes"):
        script = folder / f"{process}.script"
        lines = [" ".join(map(str, line)) + "\n" for line in script_lines(imported, process)]
        script.write_text("".join(lines))
        if lines:
            commands[process] = [str(PROGRAMS / "replay"), str(script)]
    shell = ["sh", "-ec", "; ".join(map(shlex.join, commands.values()))]
    trace = record(folder, shell, GAPSCOPE_CUDA="all-calls")
    assert trace.process.returncode == 0
    ids = {command: id for id, command in trace.rows("SELECT id, command FROM processes")}
    return trace, {process: ids[" ".join(command)] for process, command in commands.items()}


def graft(imported, replayed, counterparts, path):
    """The import with all that CUPTI delivers replaced by its replay.

    Its operators and step marks stay, which CUPTI does not record but the ledger needs.
    """
    shutil.copy(imported.path, path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("ATTACH ? AS live", [str(replayed.path)])
        [(labels, details)] = database.execute(
            "SELECT (SELECT max(id) FROM labels), (SELECT ifnull(max(id), 0) FROM details)"
        )
        database.executescript(f"""
            DELETE FROM spans WHERE label IN (SELECT id FROM labels WHERE kind IN {FROM_CUPTI});
            DELETE FROM syncs;
            DELETE FROM tensor_edges;
            CREATE TEMP TABLE old AS SELECT * FROM spans ORDER BY id;
            DELETE FROM spans;
            INSERT INTO spans
              SELECT NULL, start_ns, duration_ns, correlation, label, track, stack, detail FROM old;
            INSERT INTO labels SELECT id + {labels}, kind, role, name FROM live.labels;
            CREATE TEMP TABLE moved AS SELECT * FROM live.details;
            UPDATE moved SET id = id + {details};
            INSERT INTO details SELECT * FROM moved;
        """)
        for process, live in counterparts.items():
            shift_ns = first_ns(imported, f"process = {process}")
            shift_ns -= first_ns(replayed, f"process = {live}")
            database.executescript(f"""
                CREATE TEMP TABLE same AS SELECT new.id AS new, old.id AS old
                  FROM live.tracks AS new, main.tracks AS old
                  WHERE new.process = {live} AND old.process = {process} AND new.kind = old.kind
                    AND iif(new.kind = 'thread', new.number = {FIRST_TID} + old.id,
                            new.number = old.number AND new.device = old.device);
                INSERT INTO spans SELECT NULL, start_ns + {shift_ns}, duration_ns, correlation,
                    label + {labels}, old, 0, iif(detail, detail + {details}, 0)
                  FROM live.spans JOIN same ON new = track;
                INSERT INTO syncs SELECT {process}, correlation, kind,
                    (SELECT old FROM same WHERE new = stream),
                    (SELECT old FROM same WHERE new = awaited_stream), record_correlation
                  FROM live.syncs WHERE process = {live};
                DROP TABLE same;
            """)
    return Trace(path)


@pytest.mark.skipif(not FOLDER, reason="GAPSCOPE_TEST_TRACES is not set")
@pytest.mark.parametrize("name", NVIDIA or ["none"])
def test_a_recording_survives_the_collector(tmp_path, name):
    imported = Trace(tmp_path / "imported.db")
    gapscope("import", Path(FOLDER, name), "-o", imported.path)
    replayed, counterparts = replay(imported, tmp_path)

    facts, totals = EXPECTED[name]["facts"], replayed.report["totals"]
    for device in totals["devices"].values():
        del device["name"]
    assert totals == {key: facts[key] for key in ("kernels", "memcpy", "memsets", "devices")}
    assert replayed.report["capture"]["dropped"] == 0
    count = "SELECT count(*) FROM syncs"
    assert replayed.rows(count) == imported.rows(count)

    grafted = graft(imported, replayed, counterparts, tmp_path / "grafted.db")
    assert grafted.report["ledger"] == imported.report["ledger"]
    assert grafted.report["device"]["idle_ns"] == imported.report["device"]["idle_ns"]
