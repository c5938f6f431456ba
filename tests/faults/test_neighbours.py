"""What else a program has in its process or around it: threads, children, signals, libraries."""

import ctypes.util
import subprocess

import pytest

from marked_program import (
    command_for,
    count,
    each_way,
    finish,
    wait_until_spool_is_removed,
    warnings_of,
)
from product import COLLECTOR, EXECUTABLE, PYTHON, wait_until


@each_way
def test_forks_from_every_thread_of_a_busy_program(place, way):
    source = """
        import threading
        codes = []
        def fork_often():
            for _ in range(8):
                work(50)
                child = os.fork()
                if child == 0:
                    work(5, "child")
                    os._exit(7)
                codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        work(1)
        threads = [threading.Thread(target=fork_often) for _ in range(3)]
        for thread in threads: thread.start()
        fork_often()
        for thread in threads: thread.join()
        print(codes == [7] * 32)
    """
    assert place.execute(*command_for(place, source, way)).stdout == "True\n"
    assert (count(place), count(place, "child")) == (1 + 32 * 50, 32 * 5)
    assert place.report()["capture"]["complete"]
    wait_until_spool_is_removed(place)


@pytest.mark.slow
def test_a_child_that_inherits_the_loaders_lock_does_not_hang(place):
    source = """
        import ctypes, threading
        inside, forked = threading.Event(), threading.Event()
        @ctypes.CFUNCTYPE(ctypes.c_int)
        def hold():
            inside.set()
            return forked.wait()
        threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=[hold, None]).start()
        inside.wait()
        if os.fork() == 0:
            work(5)
            os._exit(7)
        forked.set()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert place.execute(*command_for(place, source, "preload")).stdout == "7\n"
    assert "a child was not recorded" in warnings_of(place.report())


@pytest.mark.slow
def test_fork_and_pause_go_on_while_another_thread_holds_the_loaders_lock(place):
    """As threadpoolctl does, whose callback needs the GIL."""
    source = """
        import ctypes, threading, time
        inside, done = threading.Event(), threading.Event()
        @ctypes.CFUNCTYPE(ctypes.c_int)
        def hold():
            inside.set()
            return done.wait()
        work(5)
        threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=[hold, None]).start()
        inside.wait()
        time.sleep(0.1)
        if os.fork() == 0:
            os._exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        time.sleep(0.1)
        gapscope.resume()
        done.set()
        with gapscope.range("later"):
            pass
        input()
        work(5)
    """
    process = place.start(*command_for(place, source, "preload"), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "7\n"
    later = "SELECT start_ns FROM events WHERE name = 'later'"
    wait_until(lambda: place.rows(f"SELECT 1 FROM samples WHERE blocked AND time_ns > ({later})"))
    finish(process)
    assert count(place) == 10


@each_way
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_process_pools(place, way, method):
    source = f"""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        def square(number):
            with gapscope.range("task"):
                return number * number
        if __name__ == "__main__":
            work(100)
            context = multiprocessing.get_context("{method}")
            with context.Pool(2) as pool:  # which ends its workers by a signal
                print(sum(pool.map(square, range(20))))
            with ProcessPoolExecutor(2, context) as pool:
                print(sum(pool.map(square, range(20))))
    """
    assert place.execute(*command_for(place, source, way)).stdout == "2470\n2470\n"
    assert (count(place), count(place, "task")) == (100, 40)
    report = place.report()
    assert (len(report["ranks"]), report["capture"]["complete"]) == (1, True)
    wait_until_spool_is_removed(place)


def test_200_threads(place):
    source = """
        import threading
        together = threading.Barrier(200)
        def run():
            together.wait()
            work(20)
            together.wait()
        threads = [threading.Thread(target=run) for _ in range(200)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print("done")
    """
    assert place.execute(*command_for(place, source)).stdout == "done\n"
    query = "SELECT count(*), count(DISTINCT tid) FROM events WHERE name = 'work'"
    assert place.rows(query) == [(4000, 200)]
    assert place.report()["capture"]["dropped"] == 0


@each_way
def test_descriptors_that_are_closed_and_used_again_stay_the_programs(place, way):
    source = """
        work(10)
        os.closerange(0, 4096)
        files = [os.open("own", os.O_WRONLY | os.O_CREAT | os.O_APPEND) for _ in range(8)]
        work(20_000, numbers=10)
        for file in files:
            os.write(file, b"%d" % file)
    """
    place.execute(*command_for(place, source, way))
    assert (place.folder / "own").read_text() == "01234567"
    assert count(place) == 20_010


@each_way
def test_a_start_with_no_standard_streams(place, way):
    command = command_for(place, "work(100); sys.exit(5)", way)
    place.execute("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command, code=5)
    assert count(place) == 100


@pytest.mark.slow
def test_the_programs_own_profilers_and_timers(place):
    source = """
        import cProfile, faulthandler, pstats, signal
        faulthandler.enable()
        faulthandler.dump_traceback_later(600)
        seen = set()
        for name in ("REAL", "VIRTUAL", "PROF"):
            number = {"REAL": signal.SIGALRM, "VIRTUAL": signal.SIGVTALRM}.get(name, signal.SIGPROF)
            signal.signal(number, lambda number, frame: seen.add(number))
            signal.setitimer(getattr(signal, "ITIMER_" + name), 0.002, 0.002)
        with cProfile.Profile() as profile:
            for _ in range(10):
                work(100, numbers=20_000)
        for timer in range(3):
            signal.setitimer(timer, 0)
        calls = pstats.Stats(profile).get_stats_profile().func_profiles["work"].ncalls
        print(len(seen), calls)
    """
    assert place.execute(*command_for(place, source)).stdout == "3 10\n"
    assert count(place) == 1000
    assert place.report()["capture"]["samples"] > 10


@pytest.mark.slow
def test_native_sleeps_and_polls_run_their_full_time(place):
    source = """
        import ctypes, select, threading
        libc = ctypes.CDLL(None)
        def pair(*numbers): return (ctypes.c_long * 2)(*numbers)
        poller = select.epoll()
        events = ctypes.create_string_buffer(64)
        waits = [
            lambda: libc.usleep(3000),
            lambda: libc.nanosleep(pair(0, 3_000_000), None),
            lambda: libc.poll(None, 0, 3),
            lambda: libc.ppoll(None, ctypes.c_long(0), pair(0, 3_000_000), None),
            lambda: libc.select(0, None, None, None, pair(0, 3000)),
            lambda: libc.epoll_wait(poller.fileno(), events, 1, 3),
        ]
        cut_short = []
        def alternate():
            for number, wait in enumerate(waits * 20):
                # Only work that outlasts a tick of the kernel is sure to be sampled.
                work(1, numbers=50_000 if number % 11 else 2_000_000)
                with gapscope.paused(): pass
                start = time.monotonic()
                cut_short.append(wait() != 0 or time.monotonic() - start < 0.003)
        thread = threading.Thread(target=alternate)
        thread.start(); alternate(); thread.join()
        print(len(cut_short), sum(cut_short))
    """
    assert place.execute(*command_for(place, source)).stdout == "240 0\n"
    assert place.rows("SELECT count(*) > 20 FROM samples WHERE NOT blocked") == [(1,)]


@pytest.mark.parametrize("order", ["by run", "first", "last"])
def test_another_preloaded_library(place, order):
    jemalloc = ctypes.util.find_library("jemalloc")
    if jemalloc is None:
        pytest.skip("jemalloc is not installed")
    source = """
        import ctypes, threading
        work(100)
        if os.fork() == 0:
            work(100)
            os._exit(0)
        os.wait()
        thread = threading.Thread(target=work, args=[100])
        thread.start(); thread.join()
        print(hasattr(ctypes.CDLL(None), "mallctl"))
    """
    command = command_for(place, source)
    if order == "by run":
        done = place.execute(*command, env={"LD_PRELOAD": jemalloc})
    else:
        both = f"{jemalloc}:{COLLECTOR}" if order == "first" else f"{COLLECTOR}:{jemalloc}"
        done = place.preloaded(*command[-2:], env={"LD_PRELOAD": both})
    assert (done.stdout, count(place)) == ("True\n", 300)


@each_way
def test_a_shell_script_in_between(place, way):
    program = command_for(place, "work(100); print('out'); sys.exit(5)")[-1]
    script = place.write(
        f"""
        #!/bin/sh
        cd / && "{PYTHON}" "{program}" | tr a-z A-Z
        ("{PYTHON}" "{program}" > /dev/null &
         wait $!)
        exit $(($? + 1))
        """,
        "job.sh",
    )
    script.chmod(0o755)
    if way == "run":
        done = place.execute(EXECUTABLE, "run", "-o", place.trace, script, code=6)
    else:
        done = place.preloaded(script, code=6)
    assert (done.stdout, count(place)) == ("OUT\n", 200)
    assert place.report()["capture"]["complete"]


def test_programs_of_one_bash_share_a_trace_wherever_they_run(place):
    (place.folder / "elsewhere").mkdir()
    one = '"{}" "{}"'.format(*command_for(place, "work(10)")[-2:])
    place.preloaded("bash", "-c", f"{one}; cd elsewhere; {one}; true")
    assert place.rows("SELECT count(DISTINCT pid) FROM events WHERE name = 'work'") == [(2,)]
