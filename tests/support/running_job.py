"""Starts a program without gapscope, and attaches to it."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

from product import EXECUTABLE, PYTHON, TIMEOUT_S, wait_until

# A program loops `while goes_on():`, which says "ready" at its third round.
PRELUDE = """\
import itertools, os
rounds = itertools.count()

def goes_on():
    if next(rounds) == 2:
        print("ready", flush=True)
    return not os.path.exists("stop")
"""


class Job:
    def __init__(self, place, process):
        self.place = place
        self.process = process
        self.pid = process.pid
        self.text = ""

    def start_attach(self, *flags, pid=None):
        command = "attach", pid or self.pid, "-o", self.place.trace, "--duration", "1h", *flags
        return self.place.start(EXECUTABLE, *command)

    def has(self, query):
        """Whether the trace that is being recorded has a row for it."""
        address = f"file:{self.place.trace}?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as db:
            return db.execute(query).fetchone() is not None
        return False

    def attach_until(self, query, *flags, pid=None):
        """Ends the recording with Ctrl-C once the query has a row, and returns the report."""
        if self.text:
            self.place.trace.unlink()
        with self.start_attach(*flags, pid=pid) as attach:
            try:
                wait_until(lambda: attach.poll() is not None or self.has(query))
            finally:
                attach.send_signal(signal.SIGINT)
            self.text, errors = attach.communicate(timeout=TIMEOUT_S)
        assert (attach.returncode, errors) == (0, "")
        return self.place.report()

    def finish(self):
        """Returns what it has printed since it was ready."""
        (self.place.folder / "stop").touch()
        output, errors = self.process.communicate(timeout=TIMEOUT_S)
        assert self.process.returncode == 0, errors
        return output

    def is_rid_of_us(self):
        with open(f"/proc/{self.pid}/maps") as maps, open(f"/proc/{self.pid}/timers") as timers:
            return ".spool" not in maps.read() and timers.read() == ""


@contextmanager
def running(place, source, launcher=(), readies=1, **options):
    place.write(PRELUDE, "prelude.py")
    command = *launcher, PYTHON, place.write(source)
    with place.start(*command, start_new_session=True, stdin=subprocess.PIPE, **options) as process:
        try:
            for _ in range(readies):
                line = process.stdout.readline()
                assert line == "ready\n", line or process.stderr.read()
            yield Job(place, process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def events_named(name, count):
    return f"SELECT 1 FROM event_details WHERE name GLOB '{name}' LIMIT 1 OFFSET {count}"


def samples(count):
    return f"SELECT 1 FROM samples LIMIT 1 OFFSET {count}"


STALL = "SELECT 1 FROM metadata WHERE key = 'stall'"
