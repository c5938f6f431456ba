"""The real window under Xvfb, driven by real key and mouse events."""

import json
import time
from pathlib import Path

import pytest

from product import TIMEOUT_S

pytestmark = pytest.mark.slow

COMPUTE = (0x00, 0x72, 0xB2)
TRANSFER = (0xCC, 0x79, 0xA7)
CRITICAL_PATH = (0xD1, 0x24, 0x2F)
OPTIMIZER_PHASE = (0xF3, 0xDC, 0xAB)
HELD_MEMORY = (0x9F, 0xB0, 0xC3)
LEDGER = "band 0 Ledger"
STREAM = "band 0 GPU 0, stream 7"


def length(interval):
    return interval[1] - interval[0]


def holds(outer, inner):
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def write_rank(path, rank, durations_us, name="aten::mm"):
    events = []
    start_us = 1000
    for number, duration_us in enumerate(durations_us):
        common = {"ph": "X", "pid": 50 + rank, "tid": 50 + rank}
        step = {"cat": "user_annotation", "name": f"ProfilerStep#{number}", "dur": duration_us}
        operator = {"cat": "cpu_op", "name": name, "dur": duration_us - 20}
        events += [common | step | {"ts": start_us}, common | operator | {"ts": start_us + 10}]
        start_us += duration_us
    path.write_text(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}))
    return path


def test_it_opens_on_a_typical_step_with_the_reports_answer(place, view, recording):
    trace = recording("innocent_upload")
    window = view(trace)
    report = place.report(trace)
    (side,) = window.state["sides"]
    assert side["verdict"] in " ".join(place.gapscope("report", trace).stdout.split())
    assert side["steps"] == report["steps"]["count"]
    assert length(side["step_ns"]) == pytest.approx(report["steps"]["median_ns"], rel=0.01)
    assert holds(window.state["view_ns"], side["step_ns"])
    assert length(window.state["view_ns"]) < 1.2 * length(side["step_ns"])
    assert window.pixels_of(COMPUTE, LEDGER) > 20_000


def test_keys_wheel_and_drag_move_the_view(view, recording):
    window = view(recording("innocent_upload"))
    opening = window.state["view_ns"]
    step = window.state["sides"][0]["step"]
    assert length(window.keys("w")["view_ns"]) < 0.8 * length(opening)
    assert window.keys("f")["view_ns"] == opening
    assert length(window.keys("s")["view_ns"]) > 1.2 * length(opening)
    assert window.keys("f", "d")["view_ns"][0] > opening[0]
    assert window.keys("a", "a", "a")["sides"][0]["step"] <= step
    whole = window.keys("Home")["view_ns"]
    assert length(whole) > 1000 * length(opening)
    step = window.state["sides"][0]["step"]
    assert window.keys("n", "n", "p")["sides"][0]["step"] == step + 1

    before = window.state["view_ns"]
    anchor_ns = before[0] + length(before) // 4
    x = window.x_of(anchor_ns)
    window.act(2, "mousemove", round(x), 450, "click", "--repeat", 2, "--delay", 1, 4)
    assert length(window.state["view_ns"]) < 0.6 * length(before)
    assert window.x_of(anchor_ns) == pytest.approx(x, abs=2)
    window.drag((1000, 450), (1200, 450), button=3)
    assert window.x_of(anchor_ns) == pytest.approx(x + 200, abs=3)


def test_a_held_key_keeps_moving(view, recording):
    window = view(recording("innocent_upload"))
    opening_ns = length(window.state["view_ns"])
    window.xdotool("keydown", "s")
    try:
        window.wait(lambda state: length(state["view_ns"]) > 5 * opening_ns, at_rest=False)
    finally:
        window.xdotool("keyup", "s")
    assert window.wait()["at_rest"]


def test_a_kernel_leads_to_its_line_its_launch_and_the_call_that_waited(view, recording):
    window = view(recording("innocent_upload"))
    kernel = window.click(STREAM)["selection"]
    assert "gemm" in kernel["name"]
    assert (Path(kernel["file"]).name, kernel["line"]) == ("known_causes.py", 49)
    assert "Launch" in window.click("link 1")["selection"]["name"]
    assert window.click("link 1")["selection"] == kernel
    assert window.click("link 2")["selection"]["name"] == "cudaStreamSynchronize"
    assert window.click("link 1")["selection"] == kernel
    copy = window.keys("period")["selection"]
    assert copy["facts"]["size"] == "800 B"
    assert length(window.keys("f")["view_ns"]) < 2 * length(copy["at_ns"])
    assert window.keys("comma")["selection"] == kernel
    assert window.keys("Escape")["selection"] is None


def test_a_finding_and_a_category_go_to_their_events(place, view, recording):
    trace = recording("large_upload")
    window = view(trace)
    state = window.click("finding 1")
    assert state["selection"]["line"] == place.report(trace)["findings"][0]["line"]
    assert holds(state["view_ns"], state["selection"]["at_ns"])
    assert state["sides"][0]["highlighted"] >= state["sides"][0]["steps"]
    assert window.pixels_of(TRANSFER, LEDGER) > 10_000
    assert window.click("category framework_overhead")["sides"][0]["highlighted"] > 0
    assert window.pixels_of(TRANSFER, LEDGER) == 0
    assert window.click("category framework_overhead")["sides"][0]["highlighted"] is None


def test_a_range_has_its_ledger_and_its_own_sortable_table(view, recording):
    window = view(recording("large_upload"))
    start_ns, end_ns = window.state["sides"][0]["step_ns"]
    third_ns = (end_ns - start_ns) // 3
    state = window.drag(
        (window.x_of(start_ns + third_ns), 450), (window.x_of(end_ns - third_ns), 450)
    )
    assert length(state["range"]["at_ns"]) == pytest.approx(third_ns, rel=0.02)
    assert state["range"]["ledger"]["transfer"] == length(state["range"]["at_ns"])
    assert {row["count"] for row in state["table"]} == {1}
    assert window.keys("Escape", "t")["tab"] == "table"
    counts = [row["count"] for row in window.click("column count")["table"]]
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[-1]
    first = window.state["table"][0]
    assert window.click("row 1")["sides"][0]["highlighted"] == first["count"]


def test_search_takes_the_keys_and_walks_the_matches(place, view, recording):
    place.trace = recording("innocent_upload")
    ((count,),) = place.rows("SELECT count(*) FROM events WHERE name LIKE '%streamsync%'")
    window = view(place.trace)
    opening = window.state["view_ns"]
    state = window.keys("ctrl+f", *"streamsync")
    assert state["sides"][0]["highlighted"] == count
    assert (state["view_ns"], state["critical_path"], state["tab"]) == (opening, False, "selection")
    first = window.keys("Return")["selection"]
    assert first["name"] == "cudaStreamSynchronize"
    assert window.keys("Return")["selection"]["at_ns"][0] > first["at_ns"][0]
    assert window.keys("shift+Return")["selection"] == first
    assert window.keys("Escape", "Escape")["sides"][0]["highlighted"] is None


def test_path_help_and_folding_show_and_an_idle_window_draws_nothing(view, recording):
    window = view(recording("innocent_upload"))
    assert window.pixels_of(CRITICAL_PATH, "tracks 0") == 0
    window.keys("c")
    assert window.pixels_of(CRITICAL_PATH, "tracks 0") > 2000
    stream_top = window.state["boxes"][STREAM][1]
    left, top, _, _ = window.state["boxes"]["band 0 Main thread"]
    assert window.click((left + 40, top + 8))["boxes"][STREAM][1] < stream_top
    plain = window.screen()
    assert window.keys("F1")["help"] and window.screen() != plain
    frames = window.keys("Escape")["frames"]
    assert window.screen() == plain
    time.sleep(0.5)  # a loaded machine can only make this pass more easily
    assert window.wait()["frames"] == frames
    window.xdotool("key", "ctrl+q")
    assert window.process.wait(TIMEOUT_S) == 0


def test_the_strip_leads_to_an_outlier_in_any_rank_and_names_stay_text(place, view):
    job = place.folder / "job"
    job.mkdir()
    name = "%s%n## ü"
    write_rank(job / "a.json", 0, [100] * 1000)
    write_rank(job / "b.json", 1, [100] * 700 + [5000] + [100] * 299, name)
    (job / "notes.txt").write_text("no trace")
    window = view(job)
    window.click("ranks 0")
    assert window.click("rank 1")["sides"][0]["rank"] == 1
    left, top, right, _ = window.state["boxes"]["steps 0"]
    side = window.click((left + (right - left) * 0.7005 + 4, top + 20))["sides"][0]
    assert length(side["step_ns"]) == 5_000_000
    assert holds(window.state["view_ns"], side["step_ns"])
    assert window.keys("slash", "shift+3", "shift+3", "Return")["sides"][0]["highlighted"] == 1000
    assert window.state["selection"]["name"] == name


def test_phases_lead_the_answer_and_have_a_row_at_any_zoom(place, view):
    events = []
    for start_us in range(1000, 401_000, 200):
        common = {"ph": "X", "pid": 50, "tid": 50}
        work = {"cat": "cpu_op", "name": "aten::mm", "ts": start_us}
        update = {"cat": "user_annotation", "name": "Optimizer.step#SGD.step", "ts": start_us + 100}
        events += [common | work | {"dur": 100}, common | update | {"dur": 100}]
    window = view(place.write(json.dumps({"traceEvents": events}), "run.json"))
    boxes = window.state["boxes"]
    first_category = min(box[1] for name, box in boxes.items() if name.startswith("category "))
    assert boxes["phase optimizer"][1] < first_category
    assert window.pixels_of(OPTIMIZER_PHASE, "band 0 Phases") > 4000
    window.keys("Home")
    assert window.pixels_of(OPTIMIZER_PHASE, "band 0 Phases") > 4000


def test_dropped_files_open_compare_or_say_what_is_wrong(place, view, recording):
    window = view()
    assert window.state["sides"] == []
    window.drop(place.write("no trace", "my notes.txt"), (800, 200))
    (side,) = window.wait(lambda state: state["sides"])["sides"]
    assert "my notes.txt is not a trace" in side["error"]
    window.drop(recording("innocent_upload"), (800, 200))
    window.wait(lambda state: state["sides"][0]["loaded"])
    window.drop(recording("large_upload"), (800, 800))
    state = window.wait(lambda state: state["diff"])
    assert "transfer" in state["diff"] and state["tab"] == "diff"
    for state in (window.state, window.keys("p")):
        before, after = state["sides"]
        assert after["step_ns"][0] - after["shift_ns"] == before["step_ns"][0]
    assert window.pixels_of(TRANSFER, "band 1 Ledger") > 20_000
    assert len(window.click("stop comparing")["sides"]) == 1


def test_the_memory_track_is_as_high_as_the_level(place, view):
    path = write_rank(place.folder / "rank.json", 0, [1000] * 3)
    trace = json.loads(path.read_text())
    for time_us, change, total in (1000, 100, 100), (2500, 300, 400), (3000, -300, 100):
        sizes = {"Bytes": change, "Total Allocated": total, "Addr": abs(change), "Device Type": 0}
        event = {"ph": "i", "name": "[memory]", "pid": 50, "tid": 50, "ts": time_us, "args": sizes}
        trace["traceEvents"].append(event)
    path.write_text(json.dumps(trace))
    window = view(path)
    _, top, _, bottom = window.keys("Home")["boxes"]["band 0 Memory, cpu"]
    screen = window.screen()
    shares = []
    for time_ns in 2_000_000, 2_750_000, 3_500_000:
        x = round(window.x_of(time_ns))
        column = [screen.getpixel((x, y)) for y in range(round(top), round(bottom))]
        shares.append(column.count(HELD_MEMORY) / len(column))
    assert shares == pytest.approx([0.25, 1, 0.25], abs=0.03)
