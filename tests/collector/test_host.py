"""The collector never harms its host."""

import re

import pytest

from product import COLLECTOR, PYTHON


def test_the_collector_needs_only_glibc(place):
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", place.execute("readelf", "-d", COLLECTOR).stdout)
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64"}


def test_it_is_inert_without_a_framework(place):
    program = "import os; print(len(os.listdir('/proc/self/task')))"
    done = place.preloaded("sh", "-c", f'"{PYTHON}" -c "{program}" | cat')
    assert (done.stdout, done.stderr) == ("1\n", "")
    assert list(place.folder.iterdir()) == []


@pytest.mark.parametrize("option", ["-Xdev", "-I", "-Xtracemalloc"])
def test_interpreter_options(place, option):
    done = place.gapscope(
        "run", "-o", place.trace, PYTHON, option, "-c", "print(sum(range(10**6)))"
    )
    assert done.stdout == "499999500000\n"
    assert place.report()["capture"]["complete"]


def test_the_programs_own_signals_and_timers_work(place):
    done = place.run(
        """
        import signal, time
        seen = []
        assert signal.getsignal(signal.SIGURG) == signal.SIG_DFL
        for number in (signal.SIGURG, signal.SIGPROF):
            signal.signal(number, lambda number, frame: seen.append(number))
        signal.setitimer(signal.ITIMER_PROF, 0.05)
        end = time.thread_time() + 0.4
        while time.thread_time() < end:
            pass
        print(seen == [signal.SIGPROF])
        """
    )
    assert done.stdout == "True\n"
    report = place.report()
    assert any("SIGURG" in warning for warning in report["capture"]["warnings"])
    assert report["ledger"]["unattributed"] > 0.9 * report["steady_ns"]


@pytest.mark.slow
def test_forking_closing_descriptors_and_waiting_see_nothing_of_ours(place):
    program = place.write(
        """
        import os, warnings, torch
        warnings.simplefilter("always")
        os.closerange(3, 1024)
        child = os.fork()
        if child == 0:
            os._exit(0)
        assert os.wait()[0] == child
        try:
            os.wait()
        except ChildProcessError:
            print(os.open(os.devnull, os.O_RDONLY))
        torch.ones(1).sinh()
        """
    )
    done = place.preloaded(PYTHON, program, env={"OPENBLAS_NUM_THREADS": 1})
    assert (done.stdout, done.stderr) == ("3\n", "")
    assert place.rows("SELECT count(*) FROM events WHERE name = 'aten::sinh'") == [(1,)]


def test_the_collectors_thread_takes_none_of_mallocs_arenas(place):
    program = place.write(
        """
        import ctypes, time
        time.sleep(0.2)
        import decimal, sqlite3, ssl  # libraries for the collector to list
        sum(range(10**7))
        ctypes.CDLL(None).malloc_stats()
        """
    )
    done = place.gapscope("run", "-o", place.trace, PYTHON, program, env={"MALLOC_ARENA_MAX": 100})
    assert re.findall(r"Arena \d+", done.stderr) == ["Arena 0"]


@pytest.mark.slow
def test_an_unknown_python_gets_no_hook_and_the_report_says_so_first(place):
    source = 'const char* Py_GetVersion(void) { return "3.99.0 (main, Jan 1 2027, 00:00) [GCC]"; }'
    place.execute(
        "gcc", "-shared", "-fPIC", place.write(source, "v.c"), "-o", place.folder / "v.so"
    )
    program = """
        import ctypes, sys, torch
        torch.ones(2) + 1
        version = ctypes.PYFUNCTYPE(ctypes.c_char_p)(("Py_GetVersion", ctypes.pythonapi))()
        print(version[:4].decode(), sum(name.startswith("_gapscope") for name in sys.modules))
    """
    done = place.run(program, env={"LD_PRELOAD": place.folder / "v.so"})
    version, scripts = done.stdout.split()
    if version != "3.99":
        pytest.skip("this Python's own version comes before a preloaded one")
    assert scripts == "0"
    assert re.search(r"Python\s+3\.99\.0", done.stderr.strip().split("\n\n")[1])
    assert place.rows("SELECT 1 FROM events WHERE name = 'aten::add'")
