import sys

import pytest

from product import PACKAGES


@pytest.fixture(autouse=True)
def built_package(place):
    place.env["PYTHONPATH"] = str(PACKAGES)


def python(place, source, **options):
    return place.execute(sys.executable, place.write(source, "check.py"), **options)


@pytest.mark.slow
def test_marks_are_recorded_and_load_gives_frames_equal_to_the_view(place):
    place.run(
        """
        import gapscope, torch
        @gapscope.range("augment")
        def augment():
            return torch.ones(3, 2).tanh()
        for _ in range(12):
            with gapscope.range("outer"):
                augment()
            gapscope.step()
        """
    )
    assert place.report()["steps"]["source"] == "marks"
    assert place.rows("SELECT line, count(*) FROM events WHERE name = 'augment' GROUP BY 1") == [
        (7, 12)
    ]
    python(
        place,
        """
        import sqlite3, gapscope, pandas as pd
        trace = gapscope.load("run.db")
        view = pd.read_sql("SELECT * FROM events ORDER BY start_ns", sqlite3.connect("run.db"))
        rows = lambda frame: frame.astype(object).where(frame.notna(), None).values.tolist()
        assert len(view) > 60 and rows(trace.events[view.columns]) == rows(view)
        assert set(trace.events.query("name == 'aten::tanh'").shapes) == {"[[3,2]]"}
        assert trace.ledger.ns.sum() == trace.report["steady_ns"] == trace.lines.total_ns.sum()
        assert trace.operators.set_index("name").calls_per_step["aten::tanh"] == 1
        assert trace.waits.empty and "steps" in repr(trace)
        assert list(trace.findings.kind) == [f["kind"] for f in trace.report["findings"]]
        assert "run_saving" in trace.findings
        by_category = trace.phases[list(trace.report["ledger"])]
        assert list(by_category.sum(axis=1)) == list(trace.phases.total_ns)
        assert trace.functions.self_ns.sum() == trace.phases.total_ns.sum() > 0
        assert list(trace.memory.device) == ["cpu"] and "bytes_per_step" in trace.memory_growth
        assert list(trace.modules) == ["model", "name", "type", "forward_ns", "backward_ns"]
        """,
    )


def test_marks_load_nothing_when_not_recording(place):
    python(
        place,
        """
        import sys, gapscope
        with gapscope.step(), gapscope.range("x"):
            gapscope.step()
        assert "libgapscope" not in open("/proc/self/maps").read() and "pandas" not in sys.modules
        """,
    )
    assert [path.name for path in place.folder.iterdir()] == ["check.py"]


@pytest.mark.slow
def test_record_profiles_just_its_block_and_can_be_repeated(place):
    done = python(
        place,
        """
        import gc, os, time, gapscope
        threads = len(os.listdir("/proc/self/task"))
        with gapscope.record("first.db", quiet=True) as first:
            pass
        assert not gc.callbacks
        while len(os.listdir("/proc/self/task")) != threads:  # a joined one lingers for a moment
            time.sleep(0.01)
        with gapscope.record("import.db", quiet=True) as importing:
            import torch
            torch.ones(1).erf()
        torch.ones(1).sinh()
        try:
            with gapscope.record(full=True) as second:
                for _ in range(20):
                    torch.ones(300, 300) @ torch.ones(300, 300)
                raise KeyError
        except KeyError:
            names = second.trace.events.name
        assert (names == "aten::mm").sum() == 20 and "aten::sinh" not in set(names)
        assert "aten::erf" in set(importing.trace.events.name)
        assert all(each.trace.report["capture"]["complete"] for each in (first, second))
        """,
    )
    assert f"check.py:{place.line_with('@ torch', 'check.py')}" in done.stderr


def test_record_inside_a_run_warns_and_leaves_that_run_alone(place):
    done = place.run("import gapscope\nwith gapscope.record():\n    sum(range(10**7))\n")
    assert "recording already" in done.stderr
    assert place.report()["lines"][0]["line"] == 3


def test_bad_input_raises_with_the_remedy(place):
    python(
        place,
        """
        import gapscope, pytest
        with pytest.raises(gapscope.InputError, match="check.py"):
            gapscope.load("check.py")
        refusal = pytest.raises(gapscope.InputError, match="not a gapscope trace")
        with refusal, gapscope.record("check.py"):
            pytest.fail("the block ran")
        """,
    )


@pytest.mark.slow
def test_cell_magic_quotes_the_cell(place):
    done = python(
        place,
        """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("import gapscope")
        cell = "%%gapscope -o cell.db\\nn = 20_000_000\\ntotal = sum(range(n))"
        assert shell.run_cell(cell).success
        assert shell.user_ns["total"] > 0
        assert not shell.run_cell("%%gapscope\\n1 / 0").success
        """,
        env={"IPYTHONDIR": place.folder},
    )
    assert "total = sum(range(n))" in done.stdout
    assert place.report("cell.db")["lines"][0]["source"] == "total = sum(range(n))"


def test_the_version_is_the_commands(place):
    version = python(place, "import gapscope\nprint('gapscope', gapscope.__version__)").stdout
    assert version == place.gapscope("--version").stdout


def test_frames_of_events_outlive_their_trace(place):
    place.run("import gapscope\nfor _ in range(50):\n    gapscope.step()\n")
    python(
        place,
        """
        import gc, gapscope
        events = gapscope.load("run.db").events
        starts = list(events.start_ns)
        gc.collect()
        others = [gapscope.load("run.db").events for _ in range(5)]
        for other in others:
            other.loc[:, "start_ns"] = -1
        assert len(starts) >= 50 and list(events.start_ns) == starts
        """,
    )


def test_an_error_in_a_call_back_to_python_is_raised_as_it_is(place):
    place.run("import gapscope\ngapscope.step()\n")
    python(
        place,
        """
        import pytest
        from gapscope import _native
        def interrupt(file):
            raise KeyboardInterrupt
        with pytest.raises(KeyboardInterrupt):
            _native.call("merge_summaries", "run.db", answer=interrupt)
        """,
    )


@pytest.mark.slow
def test_marks_in_compiled_code_give_the_same_graphs_with_and_without_a_recording(place):
    source = """
        import gapscope, torch
        graphs = []
        def count(graph, _inputs):
            graphs.append(graph)
            return graph
        @torch.compile(backend=count)
        def step(x):
            y = x.sin()
            gapscope.step()
            return y.cos()
        for _ in range(12):
            step(torch.ones(3))
        print(len(graphs))
        """
    assert place.run(source).stdout == python(place, source).stdout == "2\n"
    assert place.report()["steps"]["source"] == "marks"
