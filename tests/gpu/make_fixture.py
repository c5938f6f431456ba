"""Makes a trace of tests/gpu/run small and anonymous.

make_fixture.py TRACE FIXTURE.db.gz [START END], in seconds before the last kernel [0.2 0].
"""

import gzip
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

START_S, END_S = map(float, sys.argv[3:] or (0.2, 0))
# That stretch stays, with the Python stacks that it uses.
SHRINK = f"""
    CREATE TEMP TABLE cut AS SELECT max(start_ns) - {START_S * 1e9} AS since,
        max(start_ns) - {END_S * 1e9} AS until FROM events WHERE kind = 'kernel';
    CREATE TEMP TABLE inside AS SELECT id FROM spans, cut WHERE start_ns BETWEEN since AND until;
    DELETE FROM tensor_edges WHERE consumer NOT IN inside;
    DELETE FROM spans WHERE id NOT IN inside;
    CREATE TEMP TABLE ids(new INTEGER PRIMARY KEY, old INTEGER UNIQUE);
    INSERT INTO ids(old) SELECT id FROM spans ORDER BY id;
    UPDATE spans SET id = (SELECT new FROM ids WHERE old = id);
    UPDATE tensor_edges SET consumer = (SELECT new FROM ids WHERE old = consumer),
        producer = coalesce((SELECT new FROM ids WHERE old = producer), 0);
    DELETE FROM syncs WHERE correlation NOT IN (SELECT correlation FROM spans WHERE correlation);
    DELETE FROM thread_clocks WHERE NOT (SELECT time_ns BETWEEN since AND until FROM cut);
    DELETE FROM samples WHERE NOT (SELECT time_ns BETWEEN since AND until FROM cut);
    UPDATE memory_lines SET file = neutral(file);
    UPDATE samples SET native_stack = 0;
    WITH RECURSIVE used(id) AS (
        SELECT stack FROM spans UNION SELECT stack FROM samples
        UNION SELECT caller FROM stacks JOIN used USING (id))
    UPDATE stacks SET caller = 0, frame = 0, user_frame = 0
        WHERE id NOT IN (SELECT coalesce(id, 0) FROM used);
    UPDATE frames SET file = NULL, function = NULL, source = NULL
        WHERE id NOT IN (SELECT frame FROM stacks);
    UPDATE frames SET file = neutral(file);
    UPDATE processes SET host = 'gpu', command = '';
    DELETE FROM metadata WHERE key IN ('run', 'cupti_library') OR key LIKE 'gpu_window%';
    VACUUM;
"""


def neutral(path):
    for folder in ("/tests/gpu/", "/site-packages/"):
        if path and folder in path:
            return folder[1:] + path.rsplit(folder, 1)[1]
    return path and Path(path).name


with tempfile.NamedTemporaryFile() as copy:
    Path(copy.name).write_bytes(Path(sys.argv[1]).read_bytes())
    with closing(sqlite3.connect(copy.name)) as database:
        database.create_function("neutral", 1, neutral)
        database.executescript(SHRINK)
    Path(sys.argv[2]).write_bytes(gzip.compress(Path(copy.name).read_bytes(), mtime=0))
