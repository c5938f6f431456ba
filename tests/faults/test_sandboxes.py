"""Programs with little address space, in namespaces of their own, or under a sandbox's kernel."""

import resource
import subprocess

import pytest

from marked_program import command_for, count, each_way, warnings_of
from product import COLLECTOR, PYTHON

MB = 2**20


@each_way
@pytest.mark.parametrize("limit_mb", [400, 800])
def test_a_limit_on_address_space_is_left_to_the_program(place, way, limit_mb):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (limit_mb * MB, limit_mb * MB))

    source = f"""
        import mmap
        work(20_000, numbers=10)
        if os.fork() == 0:
            work(10, "child")
            mmap.mmap(-1, {limit_mb - 60} * 2**20)
            os._exit(0)
        print(os.wait()[1], len(mmap.mmap(-1, {limit_mb - 60} * 2**20)) > 0)
    """
    done = place.execute(*command_for(place, source, way), preexec_fn=limit)
    assert done.stdout == "0 True\n"
    assert (count(place), count(place, "child")) == (20_000, 10)


def test_a_limit_on_file_size_that_the_program_lowers_does_not_kill_it(place):
    source = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        work(10)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        work(20_000, numbers=10)
        print(os.system("true"))
    """
    assert place.execute(*command_for(place, source)).stdout == "0\n"
    assert place.report()["capture"]["dropped"] > 0


@pytest.fixture
def namespaces():
    if subprocess.run(["unshare", "-rmpf", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no user namespace")


@each_way
@pytest.mark.parametrize("library", [None, "libc.so.6"])
def test_unshare_and_setns_find_a_single_thread(place, namespaces, way, library):
    source = f"""
        import ctypes
        libc = ctypes.CDLL({library!r}, use_errno=True)
        NEW_USER, NEW_MOUNTS = 0x10000000, 0x20000
        work(10)
        print(libc.unshare(NEW_USER | NEW_MOUNTS))
        print(libc.setns(os.open("/proc/self/ns/mnt", os.O_RDONLY), NEW_MOUNTS))
        print(libc.unshare(1), ctypes.get_errno(), libc.getpid() == os.getpid())
        work(10, "later")
        time.sleep(0.2)
    """
    assert place.execute(*command_for(place, source, way)).stdout == "0\n0\n-1 22 True\n"
    later = "SELECT max(start_ns) FROM events WHERE name = 'later'"
    assert place.rows(f"SELECT count(*) > 0 FROM samples WHERE time_ns > ({later})") == [(1,)]


# gVisor's /proc has neither file for a task.
LIKE_GVISOR = """
    #define _GNU_SOURCE
    #include <errno.h>
    #include <string.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int open(const char* path, int flags, int mode) {
      if (!strstr(path, "/syscall") && !strstr(path, "/schedstat"))
        return syscall(SYS_open, path, flags, mode);
      errno = ENOENT;
      return -1;
    }
"""


def test_waits_under_a_simulation_of_gvisor_are_not_all_called_io(place):
    place.execute("gcc", "-shared", "-fPIC", place.write(LIKE_GVISOR, "like.c"), "-o", "like.so")
    source = """
        import selectors, signal, threading
        for _ in range(4):
            gapscope.step()
            time.sleep(0.05)
            threading.Event().wait(0.05)
            selectors.PollSelector().select(0.05)
            signal.sigtimedwait([], 0.05)
    """
    program = command_for(place, source)[-1]
    place.preloaded(PYTHON, program, env={"LD_PRELOAD": f"{COLLECTOR}:{place.folder}/like.so"})
    lines = dict(
        place.rows(
            """SELECT line, group_concat(DISTINCT activity) FROM samples
            JOIN stacks ON stacks.id = stack JOIN frames ON frames.id = user_frame
            WHERE blocked GROUP BY line"""
        )
    )
    calls = ("sleep(0.05)", "Event()", "PollSelector", "sigtimedwait")
    assert [lines[place.line_with(call)] for call in calls] == ["sleep", "lock", "io", "blocked"]
    report = place.report()
    waiting = {each["line"] for each in report["lines"] if each["ledger"]["wait"] > 0}
    assert waiting >= {place.line_with(call) for call in calls}
    assert "gVisor" in warnings_of(report)
