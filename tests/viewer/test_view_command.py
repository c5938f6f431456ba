"""`gapscope view` as a command: screenshots, refusals, and the summaries that it starts from."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from product import EXECUTABLE, PYTHON, ROOT


def test_a_screenshot_is_the_loaded_view_at_any_scale(place, display, recording):
    trace = recording("innocent_upload")
    compute_pixels = []
    for scale in (1, 2):
        options = ("--screenshot", "view.png", "--size", "1000x600", "--scale", scale)
        place.gapscope("view", trace, *options, env={"DISPLAY": display})
        with Image.open(place.folder / "view.png") as picture:
            assert picture.size == (1000 * scale, 600 * scale)
            counts = {colour: count for count, colour in picture.getcolors(1 << 20)}
        compute_pixels.append(counts[0x00, 0x72, 0xB2])
    assert compute_pixels[0] > 20_000
    assert compute_pixels[1] == pytest.approx(4 * compute_pixels[0], rel=0.1)


def test_bad_input_gets_a_cause_and_a_remedy(place, display, recording):
    trace = recording("tiny_copy")
    whole = trace.read_bytes()
    (place.folder / "cut.db").write_bytes(whole[: len(whole) // 3])
    place.write("no trace", "notes.txt")
    for arguments, message in (
        (["notes.txt"], "notes.txt is not a trace; give one"),
        (["cut.db"], "copy or record it again"),
        (["gone.db"], "cannot open gone.db: No such file or directory; check"),
        ([trace, "--compare", "notes.txt"], "notes.txt is not a trace"),
        ([trace, "--size", "10x"], "is no size; give one"),
        ([trace, "--scale", "nan"], "is no factor; give one"),
        ([], "no trace was given; name one"),
    ):
        done = place.gapscope(
            "view", *arguments, "--screenshot", "view.png", env={"DISPLAY": display}, code=2
        )
        assert message in done.stderr
        assert not (place.folder / "view.png").exists()
    for output, message in ((trace, "does not end in .png"), ("no/view.png", "cannot write")):
        done = place.gapscope(
            "view", trace, "--screenshot", output, env={"DISPLAY": display}, code=2
        )
        assert message in done.stderr
    assert trace.read_bytes() == whole


def test_with_no_display_or_no_viewer_it_offers_the_other_ways(place, display, recording):
    trace = recording("tiny_copy").name
    alone = place.folder / "bin/gapscope"
    alone.parent.mkdir()
    shutil.copy(EXECUTABLE, alone)
    for executable, name, cause in (
        (EXECUTABLE, "", "there is no display"),
        (EXECUTABLE, "not-a-display", "the display cannot be opened"),
        (alone, display, "built without the viewer; run `sudo apt-get install libimgui-dev"),
    ):
        message = place.execute(executable, "view", trace, env={"DISPLAY": name}, code=2).stderr
        assert cause in message
        assert f"gapscope report {trace} --format html" in message
        assert f"gapscope export {trace} -o" in message


def test_only_the_viewer_needs_a_window_system(place):
    libraries = place.execute("ldd", EXECUTABLE).stdout
    assert "libc.so" in libraries
    assert not any(name in libraries for name in ("libGL", "libglfw", "libX11"))


def test_the_text_report_ends_with_the_command_for_the_timeline(place, recording):
    recording("tiny_copy").rename(place.folder / "my run.db")
    text = place.gapscope("report", "my run.db").stdout
    assert text.splitlines()[-1] == "Timeline: gapscope view 'my run.db'"
    assert place.run("pass").stderr.splitlines()[-1] == f"Timeline: gapscope view {place.trace}"


@pytest.mark.slow
def test_importing_a_long_trace_stores_its_answer_and_its_steps(place, view):
    place.execute(PYTHON, ROOT / "benchmarks/make_kineto_trace.py", "run.json", "--events", 210_000)
    place.gapscope("import", "run.json", "-o", place.trace)
    report = place.report()
    ((steps, compute_ns),) = place.rows("SELECT count(*), sum(compute_ns) FROM step_summaries")
    assert steps == report["steps"]["count"]
    assert compute_ns == pytest.approx(report["ledger"]["compute"], rel=0.001)

    # The stored answer only stands in until the events have been analysed.
    with closing(sqlite3.connect(place.trace)) as database, database:
        answer = json.loads(database.execute("SELECT answer FROM summary").fetchone()[0])
        database.execute("UPDATE summary SET answer = ?", [json.dumps(answer | {"verdict": "old"})])
    assert view(place.trace).state["sides"][0]["verdict"] == answer["verdict"]


def test_a_trace_opens_after_a_kill_while_its_summary_was_stored(place, recording):
    trace = recording("tiny_copy")
    before = place.report(trace)
    writer = """
        import os, sqlite3, sys
        database = sqlite3.connect(sys.argv[1], isolation_level=None)
        database.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=1; BEGIN EXCLUSIVE;"
                               "CREATE TABLE summary AS SELECT zeroblob(1000000)")
        os._exit(0)
    """
    place.execute(PYTHON, place.write(writer), trace)
    assert trace.with_name(trace.name + "-journal").exists()
    assert place.report(trace) == before
