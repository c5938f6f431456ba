"""Nothing that a program or a second run does costs a trace."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from marked_program import (
    command_for,
    count,
    each_way,
    finish,
    go_on,
    recorder_of,
    spool_folder,
    start,
)
from product import PACKAGES, PYTHON, wait_until


def files_of(place):
    return {path.name for path in place.folder.iterdir()} - {"program.py", "__pycache__"}


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ([PYTHON, "no_such_file.py"], 2),
        ([PYTHON, "-c", "def f(:"], 1),
        ([PYTHON, "program.py", "--help"], 0),
        (["sh", "-c", "exit 3"], 3),
        ([PYTHON, "-c", "import subprocess; subprocess.run('sleep 0.3; exit 1', shell=True)"], 0),
        ([PYTHON, "-c", "import os; os.system('sleep 0.3; exit 1')"], 0),
        pytest.param(
            [Path(PYTHON).with_name("torchrun"), "no_such_file.py"], 1, marks=pytest.mark.slow
        ),
        (["no-such-program"], 2),
    ],
)
def test_a_run_that_records_nothing_leaves_the_trace_alone(place, command, code):
    place.execute(*command_for(place, "work(100)"))
    before = place.trace.read_bytes()
    place.write("import argparse\nimport numpy\nargparse.ArgumentParser().parse_args()")
    done = place.gapscope("run", "-o", place.trace, *command, code=code)
    assert place.trace.read_bytes() == before
    assert ("is left as it was" in done.stderr) == (command != ["no-such-program"])
    assert "What to fix" not in done.stderr and "Timeline" not in done.stderr
    assert files_of(place) == {"run.db"}


@pytest.mark.slow
def test_so_does_a_preloaded_one_and_an_empty_block(place):
    place.execute(*command_for(place, "work(100)"))
    place.preloaded(PYTHON, "-c", "import numpy; 1 / 0", code=1)
    assert count(place) == 100
    source = """
        import gapscope
        with gapscope.record("run.db") as recording:
            pass
        print(len(recording.trace.events))
    """
    done = place.execute(PYTHON, place.write(source), env={"PYTHONPATH": PACKAGES})
    assert (done.stdout, count(place)) == ("0\n", 100)
    assert "is as it was" in done.stderr


@each_way
def test_a_run_that_works_and_fails_does_replace_it(place, way):
    place.execute(*command_for(place, "work(100)"))
    place.execute(*command_for(place, "work(3); 1 / 0", way), code=1)
    assert count(place) == 3
    assert files_of(place) == {"run.db"}


@each_way
@pytest.mark.parametrize(
    "tidying",
    [
        "shutil.rmtree('out'); os.mkdir('out')",
        "shutil.rmtree('out')",
        "os.rename('out', 'old'); os.mkdir('out')",
        "os.system('rm out/*')",
    ],
)
def test_a_program_may_delete_its_output_folder(place, way, tidying):
    place.trace = place.folder / "out/run.db"
    place.trace.parent.mkdir()
    source = f"import shutil; work(100); {tidying}; work(200)"
    place.execute(*command_for(place, source, way))
    assert count(place) == 300
    assert place.report()["capture"]["complete"]


@pytest.mark.slow
def test_the_trace_is_back_in_the_new_folder_while_the_program_runs(place):
    place.trace = place.folder / "out/run.db"
    place.trace.parent.mkdir()
    process, _ = start(place, "work(100); wait_for_test(); work(100); wait_for_test()", umask=0o077)
    shutil.rmtree(place.trace.parent)
    place.trace.parent.mkdir()
    go_on(process)
    wait_until(lambda: place.trace.exists() and count(place) == 200)
    assert place.trace.stat().st_mode & 0o777 == 0o600
    assert "steps" in finish(process)[1]


def test_a_file_that_took_the_traces_name_is_kept_too(place):
    source = "work(50); os.remove('run.db'); open('run.db', 'w').write('mine'); work(50)"
    done = place.execute(*command_for(place, source))
    assert place.trace.read_text() == "mine"
    (place.trace,) = place.folder.glob("run-*.db")
    assert f"this run is in {place.trace}" in done.stderr
    assert count(place) == 100


@pytest.mark.slow
def test_a_block_finds_its_own_trace_when_another_took_its_name(place):
    place.execute(*command_for(place, "work(100)"))
    source = """
        import shutil
        with gapscope.record("part.db", quiet=True) as recording:
            work(30)
            os.remove("part.db"); shutil.copy("run.db", "part.db")
        print(recording.path.name, (recording.trace.events.name == "work").sum())
    """
    name, steps = place.execute(*command_for(place, source)[-2:]).stdout.split()
    assert name.startswith("part-") and steps == "30"
    place.trace = place.folder / "part.db"
    assert count(place) == 100


def test_a_folder_that_is_renamed_at_the_start_keeps_its_earlier_trace(place):
    place.trace = place.folder / "out/run.db"
    place.trace.parent.mkdir()
    place.execute(*command_for(place, "work(100)"))
    place.execute(*command_for(place, "os.rename('out', 'old'); os.mkdir('out'); work(7)"))
    assert count(place) == 7
    assert os.listdir(place.folder / "old") == ["run.db"]
    place.trace = place.folder / "old/run.db"
    assert count(place) == 100


def in_container(own_shared_memory=True):
    start_one = ["unshare", "-rmpf", "--mount-proc"]
    if subprocess.run([*start_one, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no namespaces")
    mount = "mount -t tmpfs none /dev/shm; " if own_shared_memory else ""
    return [*start_one, "sh", "-c", mount + '"$@"', "sh"]


@pytest.mark.parametrize("own_shared_memory", [True, False])
def test_a_run_in_another_container_cannot_take_the_trace(place, own_shared_memory):
    container = in_container(own_shared_memory)
    first, _ = start(place, "work(100); wait_for_test()")
    second = command_for(place, "work(7)", name="second.py")
    done = place.execute(*container, *second, code=2)
    assert "is being recorded by another run" in done.stderr
    finish(first)
    assert count(place) == 100


@pytest.fixture
def simulated_nfs(place, tmp_path_factory):
    library = tmp_path_factory.mktemp("nfs") / "network_folder.so"
    source = Path(__file__).with_name("network_folder.c")
    place.execute("cc", "-shared", "-fPIC", "-Wl,--defsym=fcntl64=fcntl", source, "-o", library)
    place.env["LD_PRELOAD"] = str(library)


@pytest.mark.slow
def test_on_simulated_nfs_no_memory_is_shared_and_another_host_is_refused(place, simulated_nfs):
    other_host = in_container()
    first, _ = start(place, "work(100); wait_for_test()")
    wait_until(lambda: count(place) == 100)
    with closing(sqlite3.connect(place.trace)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    second = command_for(place, "work(7)", name="second.py")
    assert "by another run" in place.execute(*other_host, *second, code=2).stderr
    finish(first)
    assert count(place) == 100


@pytest.mark.slow
def test_on_simulated_nfs_the_trace_of_a_dead_host_is_replaced(place, simulated_nfs):
    first, program = start(place, "work(100); wait_for_test()")
    folder = spool_folder(place)
    recorder = wait_until(lambda: recorder_of(folder))
    for pid in (first.pid, recorder, program):
        os.kill(pid, signal.SIGKILL)
    first.communicate()
    shutil.rmtree(folder)
    place.execute(*command_for(place, "work(7)"))
    assert count(place) == 7


def test_the_viewers_state_does_not_overwrite_a_trace(place):
    place.execute(*command_for(place, "work(100)"))
    done = place.gapscope("view", "--state", place.trace, code=2)
    assert "would be lost" in done.stderr
    assert count(place) == 100


def test_a_bad_output_costs_a_preloaded_program_one_line_and_nothing_else(place):
    place.trace.write_text("my notes")
    done = place.execute(*command_for(place, "work(10); print('done')", "preload"))
    assert done.stdout == "done\n"
    assert re.fullmatch(r"gapscope: not recording: .*is not a gapscope trace.*\n", done.stderr)
    assert place.trace.read_text() == "my notes"
