"""Full and read-only disks, a deleted spool, and runs that compete for one trace."""

import json
import resource
import shlex
import shutil
import subprocess

import pytest

from marked_program import (
    command_for,
    count,
    each_way,
    finish,
    spool_folder,
    start,
    warnings_of,
)
from product import EXECUTABLE, wait_until

STEPS = 100_000
MANY_EVENTS = f"work({STEPS}, numbers=10); print('done'); sys.exit(5)"


def with_own_mounts(place, script):
    """Runs a shell script that may mount, and returns the lines that it printed."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no mount namespace")
    (place.folder / "disk").mkdir()
    done = place.execute("unshare", "-rm", "sh", "-c", script)
    return done.stdout.splitlines(), done.stderr


def words(*command):
    return shlex.join(map(str, command))


def report_command(place):
    return words(EXECUTABLE, "report", place.trace, "--format", "json") + " | tr -d '\\n'; echo"


@each_way
def test_a_trace_thins_out_before_it_fills_its_disk(place, way):
    place.trace = place.folder / "disk/run.db"
    program = words(*command_for(place, MANY_EVENTS, way))
    script = f"mount -t tmpfs -o size=6m none disk; {program}; echo $?; {report_command(place)}"
    (output, code, report), _ = with_own_mounts(place, script)
    assert (output, code) == ("done", "5")
    assert "disk was nearly full" in warnings_of(json.loads(report))
    assert json.loads(report)["steps"]["count"] == pytest.approx(STEPS, abs=25)


@pytest.mark.slow
@pytest.mark.parametrize("is_stored_meanwhile", [False, True])
def test_what_a_full_disk_refused_is_added_once_there_is_room(place, is_stored_meanwhile):
    place.trace = place.folder / "disk/run.db"
    source = f"""
        work(100)
        while not os.path.exists("disk/run.db-wal"):
            time.sleep(0.01)
        os.system("cat /dev/zero > disk/filler 2> /dev/null")
        for _ in range(20):
            work(1000, numbers=10); time.sleep({0.15 * is_stored_meanwhile})
        print("done"); sys.exit(5)
    """
    program = words(*command_for(place, source))
    script = (
        f"mount -t tmpfs -o size=16m none disk; {program}; echo $?; rm disk/filler;"
        f"{report_command(place)}"
    )
    (output, code, report), stderr = with_own_mounts(place, script)
    assert (output, code) == ("done", "5")
    assert "free some space" in " ".join(stderr.split())
    assert json.loads(report)["capture"]["complete"]
    assert json.loads(report)["steps"]["count"] == pytest.approx(20_100, abs=25)


@pytest.mark.slow
@each_way
def test_records_that_a_full_spool_loses_are_counted(place, way):
    program = words(*command_for(place, MANY_EVENTS, way))
    script = (
        "mount -t tmpfs -o size=1m none /dev/shm; mount -t tmpfs -o size=512k none disk;"
        f"export TMPDIR=$PWD/disk; {program}; echo $?; {report_command(place)}; ls disk"
    )
    (output, code, report), _ = with_own_mounts(place, script)
    assert (output, code) == ("done", "5")
    dropped = json.loads(report)["capture"]["dropped"]
    assert 0 < STEPS - count(place) <= dropped
    assert "could not be kept" in warnings_of(json.loads(report))


@each_way
@pytest.mark.parametrize("most_bytes", [1000, 2_000_000])
def test_a_limit_on_file_size_kills_nobody(place, way, most_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    place.env["PYTHONDONTWRITEBYTECODE"] = "1"
    done = place.execute(*command_for(place, MANY_EVENTS, way), code=5, preexec_fn=limit)
    assert done.stdout == "done\n"
    if most_bytes == 1000:
        assert "not recording" in done.stderr and "ulimit -f" in done.stderr
    else:
        assert place.report()["steps"]["count"] > 1000


@each_way
def test_a_read_only_folder_is_named(place, way):
    place.trace = place.folder / "disk/run.db"
    program = words(*command_for(place, "work(10); print('done'); sys.exit(5)", way))
    lines, stderr = with_own_mounts(place, f"mount -t tmpfs -o ro none disk; {program}; echo $?")
    # The launcher can still say so before the program has cost anything.
    assert lines == (["2"] if way == "run" else ["done", "5"])
    assert "Read-only file system; choose another output" in stderr


def test_a_trace_is_read_from_a_read_only_folder(place):
    place.execute(*command_for(place, "work(100)"))
    script = "mount -t tmpfs none disk; cp run.db disk; mount -o remount,ro disk;"
    place.trace = place.folder / "disk/run.db"
    (report,), _ = with_own_mounts(place, script + report_command(place))
    assert json.loads(report)["steps"]["count"] > 80


@pytest.mark.slow
@each_way
def test_spools_are_private_and_deleting_them_costs_only_records(place, way):
    process, _ = start(place, f"work(100); wait_for_test(); {MANY_EVENTS}", way, umask=0)
    wait_until(lambda: count(place) == 100)
    folder = spool_folder(place)
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in folder.glob("*.spool")} == {0o600}
    shutil.rmtree(folder)
    assert finish(process, code=5)[0] == "done\n"
    wait_until(lambda: "spool folder was deleted" in warnings_of(place.report()))
    capture = place.report()["capture"]
    assert not capture["complete"]
    assert 100 + STEPS - count(place) <= capture["dropped"]
    assert not folder.exists()


@pytest.mark.slow
@each_way
def test_of_runs_that_begin_together_one_gets_the_trace(place, way):
    command = command_for(place, "work(100); wait_for_test()", way)
    runs = [place.start(*command, stdin=subprocess.PIPE) for _ in range(3)]
    have_started = [bool(run.stdout.readline()) for run in runs]
    refused = "is being recorded by another run"
    if way == "run":  # which begins the trace while its program starts
        complaints = [run for run in runs if run.pid != wait_until(lambda: launcher_of(place))]
        assert [refused in run.stderr.readline() for run in complaints] == [True, True]
    errors = [
        finish(run, 0 if started else 2)[1] for run, started in zip(runs, have_started, strict=True)
    ]
    if way == "preload":
        assert [refused in text for text in errors].count(True) == 2
    assert count(place) == 100
    assert place.report()["capture"]["complete"]


def launcher_of(place):
    rows = place.rows("SELECT parent_pid FROM processes") if place.trace.exists() else []
    return rows[0][0] if rows else None
