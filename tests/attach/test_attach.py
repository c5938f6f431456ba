"""A job that is at work. benchmarks/attach_stress.py attaches far more often."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from product import EXECUTABLE, PACKAGES, PYTHON, wait_until
from running_job import events_named, running, samples

pytestmark = pytest.mark.slow

TRAINING = """
import torch
from prelude import goes_on

class Slow(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            yield torch.ones(8, 16)

def train(keeps_on):
    torch.manual_seed(0)
    model = torch.nn.Linear(16, 16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(Slow(), None, num_workers=1)
    for step, batch in enumerate(loader):
        if not keeps_on(step):
            return step, model.weight.sum().item()
        sum(range(200_000 if keeps_on is waits else 1))  # hot
        optimizer.zero_grad()
        model(batch + torch.rand(16)).square().mean().backward()
        optimizer.step()

waits = lambda step: goes_on()
steps, result = train(waits)
print(train(lambda step: step < steps)[1] == result)
"""

PLAIN = """
from prelude import goes_on
while goes_on():
    sum(range(100_000))  # hot
print("done")
"""

STEPS = events_named("Optimizer.step*", 40)


def hottest(report):
    return max(report["lines"], key=lambda line: line["ledger"]["user_code"])


def test_a_training_loop_is_recorded_again_and_again_and_ends_as_it_would_have(place):
    with running(place, TRAINING) as job:
        for _ in range(2):
            report = job.attach_until(STEPS)
            assert (report["steps"]["unit"], report["ranks"][0]["pid"]) == (
                "optimizer step",
                job.pid,
            )
            assert hottest(report)["line"] == place.line_with("# hot")
            assert report["capture"]["complete"]
            assert "optimizer steps" in job.text
            assert job.has(events_named("aten::linear", 0))
            assert job.has("SELECT 1 FROM processes WHERE role = 'worker'")
            wait_until(job.is_rid_of_us)
        assert job.finish() == "True\n"


def test_a_function_that_jax_compiled_earlier_makes_the_steps(place):
    source = """
    import jax, jax.numpy as jnp
    from prelude import goes_on
    update = jax.jit(lambda x: jnp.tanh(x @ x))
    x = jnp.ones((64, 64))
    while goes_on():
        x = update(x).block_until_ready()
        sum(range(200_000))  # hot
    print(x[0, 0])
    """
    with running(place, source) as job:
        report = job.attach_until(events_named("*<lambda>*", 60))
        assert report["steps"]["count"] > 10
        assert hottest(report)["line"] == place.line_with("# hot")
        assert job.finish() == "1.0\n"


def test_threads_that_began_before_or_during_the_recording_are_sampled(place):
    source = """
    import os, threading, time
    from prelude import goes_on
    def early():
        while goes_on():
            sum(range(10_000))
    def late():
        while goes_on():
            sum(range(10_000))
    threading.Thread(target=early).start()
    while ".spool" not in open("/proc/self/maps").read():
        time.sleep(0.01)
    threading.Thread(target=late).start()
    """
    both = """SELECT 1 FROM samples JOIN stacks ON stacks.id = stack
              JOIN frames ON frames.id = frame
              WHERE function IN ('early', 'late') AND NOT blocked
              GROUP BY NULL HAVING count(DISTINCT function) = 2"""
    with running(place, source) as job:
        job.attach_until(both)
        job.finish()


def test_a_killed_attach_stops_the_recording_and_leaves_a_whole_trace(place):
    with running(place, PLAIN) as job:
        with job.start_attach() as attach:
            wait_until(lambda: job.has(samples(50)) and not job.is_rid_of_us())
            second = place.gapscope("attach", job.pid, "-o", "second.db", code=2)
            ((folder,),) = place.rows("SELECT value FROM metadata WHERE key = 'spool_folder'")
            inbox = os.readlink(Path(folder) / "inbox")
            attach.kill()
        assert "another gapscope is attached" in second.stderr
        wait_until(job.is_rid_of_us)
        wait_until(lambda: not os.path.exists(folder))
        assert not os.path.exists(inbox)
        assert hottest(place.report())["line"] == place.line_with("# hot")
        assert job.finish() == "done\n"


def test_the_recording_ends_with_the_job(place):
    with running(place, PLAIN) as job, job.start_attach() as attach:
        wait_until(lambda: job.has(samples(50)) and not job.is_rid_of_us())
        assert job.finish() == "done\n"
        assert attach.wait() == 0
    assert place.report()["capture"]["complete"]


def test_reading_only_loads_nothing_and_finds_the_line(place):
    with running(place, PLAIN) as job:
        report = job.attach_until(samples(100), "--read-only")
        assert "libgapscope" not in Path(f"/proc/{job.pid}/maps").read_text()
    assert hottest(report)["line"] == place.line_with("# hot")
    assert "was only read from outside" in "".join(report["capture"]["warnings"])


def test_the_programs_own_recording_goes_first(place):
    source = """
    import gapscope
    from prelude import goes_on
    def record():
        with gapscope.record("own.db", quiet=True) as own:
            for _ in range(30):
                gapscope.step()
        return own.trace
    record()
    while goes_on() and ".spool" not in open("/proc/self/maps").read():
        pass
    print(record().path.name)
    """
    with running(place, source, env={"PYTHONPATH": PACKAGES}) as job, job.start_attach() as attach:
        assert job.process.stdout.readline() == "own.db\n"
        job.finish()
        attach.send_signal(signal.SIGINT)


def test_a_thread_that_holds_the_list_of_libraries_while_it_needs_the_gil_is_waited_out(place):
    source = """
    import ctypes, threading, time
    from prelude import goes_on
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    def visit(*_):
        while goes_on():
            time.sleep(0.01)
        return 1
    lister = threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(visit, None))
    lister.start()
    while lister.is_alive():
        sum(range(1000))
    print("done")
    """
    with running(place, source) as job:
        job.attach_until(samples(50))
        assert job.finish() == "done\n"


def test_a_call_that_a_stop_would_cut_short_is_left_alone(place):
    source = """
    import socket, subprocess
    ours, theirs = socket.socketpair()
    half = "printf 12345; echo ready >&2; until [ -e stop ]; do sleep 0.05; done; printf 67890"
    subprocess.Popen(half, shell=True, stdout=theirs, stderr=1)
    print(ours.recv(10, socket.MSG_WAITALL))
    """
    with running(place, source) as job:
        wait_until(lambda: Path(f"/proc/{job.pid}/syscall").read_text().startswith("45 "))
        job.attach_until(samples(5))
        assert job.finish() == "b'1234567890'\n"


def test_a_framework_that_is_imported_meanwhile_is_recorded(place):
    source = """
    from prelude import goes_on
    while goes_on() and ".spool" not in open("/proc/self/maps").read():
        pass
    import torch
    while goes_on():
        torch.ones(4).cos()
    """
    with running(place, source) as job:
        job.attach_until(events_named("aten::cos", 0))
        job.finish()


def can_make_containers():
    command = ["unshare", "--pid", "--fork", "--mount-proc", "true"]
    return shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.skipif(not can_make_containers(), reason="needs the right to make namespaces")
def test_a_process_with_its_own_numbers_and_files_is_recorded_from_outside(place):
    # Inside, the collector and our folders are hidden, and the program has another path.
    set_up = f"""
    mount -t tmpfs none /mnt && cp *.py /mnt && ln -s "$PWD/stop" /mnt/stop && cd /mnt &&
    mount -t tmpfs none /dev/shm && mount -t tmpfs none {EXECUTABLE.parents[1]}/lib &&
    mount -t tmpfs none /var/tmp && mkdir /mnt/tmp && mount --rbind /tmp /mnt/tmp &&
    mount -t tmpfs none /tmp && ln -sf "/mnt$OLDPWD/stop" stop && exec "$0" /mnt/program.py
    """
    launcher = "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", set_up.strip()
    with running(place, PLAIN, launcher) as job:
        (python,) = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        is_inside = f"SELECT 1 FROM windows, ({samples(100)})"
        report = job.attach_until(is_inside)
        assert job.finish() == "done\n"
    assert report["ranks"][0]["pid"] == int(python)
    line = hottest(report)
    assert (line["file"], line["source"]) == ("/mnt/program.py", "sum(range(100_000))  # hot")


def test_what_cannot_be_attached_to_gets_its_reason(place):
    def refusal(pid):
        return place.gapscope("attach", pid, "-o", "none.db", code=2).stderr

    assert "there is no process 4999999" in refusal(4_999_999)
    with place.start("sleep", "600") as other:
        assert "is no Python" in refusal(other.pid)
        other.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, other.pid, os.WSTOPPED)
        assert "kill -CONT" in refusal(other.pid)
        other.kill()
    with running(place, PLAIN, (EXECUTABLE, "run", "-o", "theirs.db")) as job:
        assert "is being recorded already" in refusal(job.pid)
        job.finish()
    assert not (place.folder / "none.db").exists()


def test_a_sleep_and_a_read_that_were_stopped_in_go_on_to_their_ends(place):
    source = """
    import ctypes, sys, time
    print("ready", flush=True)
    line = sys.stdin.readline()
    start = time.monotonic()
    print(line.strip(), flush=True)
    print(ctypes.CDLL(None).sleep(3), time.monotonic() - start >= 3)
    """
    with running(place, source) as job:
        job.attach_until(samples(1))
        print("whole", file=job.process.stdin, flush=True)
        assert job.process.stdout.readline() == "whole\n"
        place.execute(PYTHON, "-c", "")  # by now it sleeps
        with job.start_attach() as attach:
            assert job.finish() == "0 True\n"
            attach.send_signal(signal.SIGINT)
