"""Runs that were recorded once, so that their times are always the same.

A test takes the `stored` fixture in place of `place`. Its trace lies in `runs/` beside it, with the
program and its output. To record it, as after a change to the program or to what a probe records:

    pytest --record-again tests/frameworks/test_numpy.py::test_a_known_split_is_found
"""

import gzip
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from product import ROOT, Workplace

MOST_BYTES = 100_000

# Of the start-up, a sketch will do. Native stacks have served once the samples are named.
SHRINK = """
    DELETE FROM samples WHERE time_ns < {start_ns} AND rowid % 32;
    DELETE FROM thread_clocks WHERE time_ns < {start_ns} AND rowid % 32;
    DELETE FROM spans WHERE id IN (SELECT id FROM event_details WHERE kind = 'gc')
        AND start_ns < {start_ns};
    UPDATE samples SET native_stack = 0;
    WITH RECURSIVE used(id) AS (
        SELECT stack FROM spans UNION SELECT stack FROM samples
        UNION SELECT caller FROM stacks JOIN used USING (id))
    DELETE FROM stacks WHERE id NOT IN (SELECT coalesce(id, 0) FROM used);
    DELETE FROM frames WHERE id NOT IN (SELECT frame FROM stacks);
    UPDATE frames SET file = neutral(file);
    UPDATE processes SET host = 'host', command = '';
    DELETE FROM metadata WHERE key IN ('run', 'spool_folder');
"""
# Ids must have no gaps.
REFERENCES = {
    "spans": [("tensor_edges", "producer"), ("tensor_edges", "consumer")],
    "frames": [("stacks", "frame"), ("stacks", "user_frame")],
    "stacks": [("stacks", "caller"), ("spans", "stack"), ("samples", "stack")],
}


def file_for(test):
    name = re.sub(r"\W+", "_", test.name.removeprefix("test_")).strip("_")
    return test.path.parent / "runs" / f"{test.path.stem.removeprefix('test_')}.{name}.db.gz"


def neutral(path):
    if not path or not path.startswith("/"):
        return path
    _, packages, inside = path.rpartition("site-packages/")
    return packages + inside if packages else Path(path).name


def renumber(database, table):
    ids = [old for (old,) in database.execute(f"SELECT id FROM {table} ORDER BY id")]
    new_ids = {old: new for new, old in enumerate(ids, 1)}
    database.executemany(f"UPDATE {table} SET id = ?2 WHERE id = ?1", new_ids.items())
    database.create_function(f"new_{table}", 1, lambda old: new_ids[old] if old else old)
    for owner, column in REFERENCES[table]:
        database.execute(f"UPDATE {owner} SET {column} = new_{table}({column})")


class StoredWorkplace(Workplace):
    def __init__(self, folder, file, records):
        super().__init__(folder)
        self.file = file
        self.records = records

    def run(self, source, *arguments, name="program.py", **options):
        record = super().run
        program = self.write(source, name).read_text()
        return self.replay(program, lambda: record(source, *arguments, name=name, **options))

    def replay(self, program, record):
        """Puts the trace in place that `record` once made of this program's text."""
        if self.records:
            self._store(program, record().stdout)
        assert self.file.exists(), "record this run with --record-again"
        self.trace.write_bytes(gzip.decompress(self.file.read_bytes()))
        with closing(sqlite3.connect(self.trace)) as database:
            (stored_program, stdout) = database.execute("SELECT * FROM stored_run").fetchone()
        assert stored_program == program, "the program has changed; use --record-again"
        return subprocess.CompletedProcess([], 0, stdout)

    def _store(self, program, stdout):
        report = self.report()
        [(first_ns,)] = self.rows("SELECT min(start_ns) FROM processes")
        start_ns = first_ns + report["startup_ns"] - 200_000_000
        with closing(sqlite3.connect(self.trace, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.create_function("neutral", 1, neutral)
            database.executescript(SHRINK.format(start_ns=start_ns))
            for table in REFERENCES:
                renumber(database, table)
            database.execute("CREATE TABLE stored_run AS SELECT ?, ?", (program, stdout))
            database.execute("VACUUM")
        assert self.report()["ledger"] == report["ledger"], "shrinking has taken too much"
        whole = self.trace.read_bytes()
        for private in (f"{self.folder}/", f"{Path.home()}/", f"{ROOT}/"):
            assert private.encode() not in whole
        packed = gzip.compress(whole, mtime=0)
        assert len(packed) < MOST_BYTES, "shorten the program"
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_bytes(packed)
