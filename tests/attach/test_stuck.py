"""A job that hung before anyone looked."""

import pytest

from running_job import STALL, running

pytestmark = pytest.mark.slow


def stall_in(place, source, **options):
    place.gapscope("run", "-o", place.trace, "true")  # which must not be kept in its place
    with running(place, source, **options) as job:
        report = job.attach_until(STALL)
    assert report["verdict"].startswith("No progress in the last ")
    assert report["stall"]["line"] == place.line_with("# stuck")
    return report


def test_a_deadlock_shows_both_threads_lines(place):
    source = """
    import threading
    first, second, met = threading.Lock(), threading.Lock(), threading.Barrier(2)
    def other():
        with second:
            met.wait()
            first.acquire()  # other
    threading.Thread(target=other).start()
    with first:
        met.wait()
        print("ready", flush=True)
        second.acquire()  # stuck
    """
    (process,) = stall_in(place, source)["stall"]["processes"]
    assert {(thread["line"], thread["waits_for"]) for thread in process["threads"]} == {
        (place.line_with("# other"), "lock"),
        (place.line_with("# stuck"), "lock"),
    }


def test_a_read_that_blocks_in_c_with_the_gil_held(place):
    source = """
    import ctypes, os
    print("ready", flush=True)
    ctypes.PyDLL(None).read(os.pipe()[0], ctypes.create_string_buffer(1), 1)  # stuck
    """
    assert stall_in(place, source)["stall"]["waits_for"] == "read"


def test_a_stuck_loader_worker(place):
    source = """
    import threading, torch
    class Data(torch.utils.data.Dataset):
        def __len__(self):
            return 100
        def __getitem__(self, index):
            if index == 9:
                print("ready", flush=True)
                threading.Event().wait()  # stuck
            return torch.ones(4)
    for batch in torch.utils.data.DataLoader(Data(), num_workers=2):
        pass
    """
    report = stall_in(place, source)
    assert "the loader's worker" in report["verdict"]
    assert report["findings"] == []


def test_the_rank_that_skipped_a_collective_is_found_from_their_launcher(place):
    source = """
    import os, queue, torch, torch.distributed as dist
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", world_size=2,
                            rank=int(os.environ["RANK"]))
    for step in range(9):
        if step == 5:
            os.write(1, b"ready\\n")
            if dist.get_rank() == 1:
                queue.Queue().get()  # stuck
        dist.all_reduce(torch.ones(4))
    """
    launcher = "sh", "-c", 'RANK=0 "$0" "$1" & RANK=1 "$0" "$1"; wait'
    report = stall_in(place, source, launcher=launcher, readies=2, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert "rank 1 has not entered the collective" in report["verdict"]
