"""One live recording of several kinds of work, each on a line of its own.

Importing a framework takes seconds, so a tour shares that among many checks. A line that only runs
is divided as its samples are, which are taken by CPU time, so its shares hold under any load.
"""

import textwrap
from collections import Counter
from pathlib import Path

# Marks go through the collector's own interface, as the package is built for only one Python.
PRELUDE = """
import ctypes, time
step = (ctypes.PYFUNCTYPE(None) * 4).in_dll(ctypes.CDLL(None), "gapscope_collector_api")[3]

def cpu_seconds(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        yield
"""


def with_prelude(*parts):
    return PRELUDE + "".join(map(textwrap.dedent, parts))


class Tour:
    """Records `set_up` and then `stops`, which are marked as one step."""

    def __init__(self, place, set_up, stops, **options):
        self.place = place
        self.stdout = place.run(
            with_prelude(set_up, "\nstep()\n", stops, "\nstep()\n"), **options
        ).stdout
        self.report = place.report()

    def ledger_at(self, text):
        wanted = "program.py", self.place.line_with(text)
        ledger = Counter()
        for line in self.report["lines"]:
            if (Path(line["file"] or "").name, line["line"]) == wanted:
                ledger.update(line["ledger"])
        return ledger

    def share_at(self, text, *categories):
        ledger = self.ledger_at(text)
        return sum(ledger[name] for name in categories) / ledger.total()
