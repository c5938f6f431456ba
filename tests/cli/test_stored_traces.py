"""Traces as earlier releases wrote them. Those of version 1 are in tests/cuda/recordings."""

import gzip
from pathlib import Path

STORED = Path(__file__).parent / "traces"


def test_a_paused_and_thinned_trace_of_version_2_opens_whole(place):
    place.trace.write_bytes(gzip.decompress((STORED / "version_2.db.gz").read_bytes()))
    assert place.rows("PRAGMA user_version") == [(2,)]
    assert place.rows("SELECT count(*) FROM events WHERE name = 'work'") == [(3792,)]
    report = place.report()
    assert report["steps"]["count"] == 40_510
    assert report["ledger"]["wait"] == 503_815_473
    assert report["capture"]["paused_ns"] == 303_089_670
    assert report["capture"]["thinned_ns"] == 722_531_422
    first = report["findings"][0]
    assert (first["kind"], first["source"]) == ("blocking_io", "time.sleep(nap_s)")
