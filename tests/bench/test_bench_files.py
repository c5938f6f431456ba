"""What `gapscope bench` reads and writes."""

import gzip
import json
import re
import sqlite3
import sys
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import pytest

COMPARE = Path("/usr/share/benchmark/compare.py")
VARIANT = '[[workload]]\nname = "own"\n[[workload.variant]]\nname = "a"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "own.toml:1: no workload is listed"),
        ("[[workload]\n", "own.toml:1: Error while parsing"),
        ('[workload]\nname = "own"', "own.toml:1: no workload is listed; begin each with [["),
        (VARIANT, "own.toml:3: a needs either command"),
        (VARIANT + 'comand = "true"', "own.toml:5: `comand` means nothing here"),
        (VARIANT + 'command = "true"\nfloor = "yes"', "own.toml:6: write `floor` as true or"),
        (VARIANT + 'command = "true"\nimproves = "a"', "own.toml:6: own has no other variant"),
        (VARIANT + 'command = "true"\nfixes = ["slow"]', "own.toml:6: slow is no kind of finding"),
        ((VARIANT + 'command = "true"\n') * 2, "own.toml:7: another workload is named own"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(bench, text, message):
    bench.place.write(text, "own.toml")
    assert message in bench(code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mpl"], "there is no workload named mpl; choose from own"),
        (["--variant", "b"], "there is no variant named b; choose from a"),
        (["--sweep"], "none of these workloads has a sweep"),
        (["--seconds", "nan"], "give a time"),
        (["-o", "report.pdf"], "end it in .html"),
        (["-o", "absent/report.html"], "absent/report.html"),
        (["--history", "teller.py"], "teller.py is not a history"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(bench, arguments, message):
    bench.define(bench.teller("a", "1000"))
    assert message in bench(*arguments, code=2).stderr
    assert not (bench.place.folder / "log").exists()


def test_our_catalog_is_read_whole(bench):
    listing = bench.place.gapscope("bench", "--list", "--python", "/no/python").stdout
    assert re.search(r"jax-jit +improves jax-eager", listing)
    assert "name a Python with --python" in listing


@pytest.mark.slow
def test_google_benchmarks_own_tool_compares_two_results(bench):
    for times, name in (("1000,1010,1020,1030", "before"), ("1500,1515,1530,1545", "after")):
        bench.define(bench.teller("a", times))
        bench("-o", f"{name}.json", processes=4)
    command = [COMPARE, "-d", "changes.json", "benchmarks", "before.json", "after.json"]
    bench.place.execute(sys.executable, *command)
    processes, mean, _ = json.loads((bench.place.folder / "changes.json").read_text())
    assert processes["name"] == "own/a"
    assert processes["utest"]["time_pvalue"] < 0.05
    assert mean["measurements"][0]["time"] == pytest.approx(0.5)


def test_aggregates_alone_give_one_point_for_each_variant(bench):
    bench.define(bench.teller("a", "1000,4000"))
    (point,) = json.loads(bench("-f", "json", "--aggregates-only").stdout)["benchmarks"]
    # These are the fields that github-action-benchmark reads.
    assert (point["name"], point["time_unit"]) == ("own/a_geomean", "ns")
    assert (point["iterations"], point["threads"]) == (2, 1)
    assert [point["real_time"], point["cpu_time"]] == pytest.approx([2000, 2000])


def test_results_accumulate_with_their_machine_and_versions(bench):
    for times, version in (("1000", "1.0"), ("3000", "2.0")):
        bench.define(bench.teller("a", times))
        page = bench("-f", "html", env={"VERSION": version}).stdout
    bench("--no-history")
    with closing(sqlite3.connect(bench.history)) as history:
        rows = history.execute(
            "SELECT round(step_ns), version, cpus > 0 AND cpu != '' FROM results "
            "JOIN runs ON runs.id = run JOIN versions ON result = results.id ORDER BY run"
        ).fetchall()
    assert rows == [(1000, "1.0", 1), (3000, "2.0", 1)]
    assert "Step time over 2 runs" in page
    trend = bench("--trend").stdout
    assert "+200%" in trend
    assert "teller 2.0" in trend


def test_a_stored_history_of_version_1_opens_and_grows(bench):
    stored = Path(__file__).parent / "histories/version_1.db.gz"
    bench.history.parent.mkdir(parents=True)
    bench.history.write_bytes(gzip.decompress(stored.read_bytes()))
    bench.define(bench.teller("b", "7000"))
    bench()
    trend = " ".join(bench.place.gapscope("bench", "--trend").stdout.split())
    assert "a 3.00 us +200%" in trend and "teller 2.0" in trend
    assert "b 7.00 us" in trend


def test_runs_on_other_hardware_are_a_trend_of_their_own(bench):
    bench.define(bench.teller("a", "1000"))
    bench()
    with closing(sqlite3.connect(bench.history)) as history, history:
        history.execute("UPDATE runs SET cpu = 'Z80'")
    assert "Step time over" not in bench("-f", "html").stdout
    assert bench("--trend").stdout.count("1.00 us") == 2


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 2", "a later gapscope"), ("application_id = 0", "is not a history")],
)
def test_a_newer_or_foreign_history_is_left_as_it_is(bench, pragma, message):
    bench.define(bench.teller("a", "1000"))
    bench()
    with closing(sqlite3.connect(bench.history)) as history:
        history.execute(f"PRAGMA {pragma}")
    before = bench.history.read_bytes()
    assert message in bench(code=2).stderr
    assert message in bench("--trend", code=2).stderr
    assert bench.history.read_bytes() == before


def test_a_secret_among_the_arguments_is_passed_on_and_kept_nowhere(bench):
    failing = VARIANT.partition('"own"\n')[2] + "command = 'echo \"no $@\" >&2 && false'"
    bench.define(bench.teller("b", "1000"), failing)
    done = bench("-f", "json", "own", "--", "--token", "CANARY-1", "3", code=2)
    assert '"real_time": 3000' in done.stdout and "no --token ***" in done.stderr
    assert "CANARY" not in done.stdout + done.stderr
    assert b"CANARY" not in bench.history.read_bytes()


def test_names_stay_text_everywhere(bench):
    name = "<script>\"'); DROP TABLE runs;\x1b[2J"
    bench.define(bench.teller(name, "1000"), bench.teller("b", "500"))
    bench()
    run = bench("-o", "page.html")
    assert "\x1b" not in run.stdout + run.stderr

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)

    tags = []
    Page().feed((bench.place.folder / "page.html").read_text())
    assert tags.count("svg") == 2
    assert "script" not in tags
    assert name in bench.results()
