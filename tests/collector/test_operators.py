import json
from collections import Counter

import pytest

from marked_program import count, wait_until_spool_is_removed
from product import PYTHON, ROOT
from tour import with_prelude

pytestmark = pytest.mark.slow

STEPS = 4

# The example, with torch.profiler around its loop or a range of the same extent.
MLP = (
    (ROOT / "examples/mlp.py")
    .read_text()
    .replace("for _ in range(args.steps):", "with region:\n  for _ in range(args.steps):")
    .replace("torch.manual_seed(0)", "torch.manual_seed(0)\nregion = REGION")
)


def tensor_shapes(shapes):
    """torch.profiler's events give no shapes for the tensors of a list."""
    return json.dumps([[] if shape and isinstance(shape[0], list) else shape for shape in shapes])


def seen_by_torch_profiler(place):
    source = MLP.replace("REGION", "torch.profiler.profile(record_shapes=True)")
    source += """
import json
events = region.profiler.kineto_results.events()
print(json.dumps([(e.name(), e.shapes()) for e in events if e.name() != "[memory]"]))
"""
    output = place.execute(PYTHON, place.write(source), "--steps", STEPS).stdout.splitlines()
    # Kineto adds a few rows about itself, whose names have no operator's or range's form.
    events = [e for e in json.loads(output[-1]) if "Buffer" not in e[0] and "cuda" not in e[0]]
    return output[0], Counter((name, tensor_shapes(shapes)) for name, shapes in events)


def test_operators_and_shapes_equal_torch_profilers(place):
    loss, expected = seen_by_torch_profiler(place)
    source = MLP.replace("REGION", "torch.profiler.record_function('region')")
    done = place.preloaded(PYTHON, place.write(source), "--steps", STEPS, env={"GAPSCOPE_FULL": 1})
    rows = place.rows(
        """SELECT e.name, coalesce(e.shapes, '[]') FROM event_details e, events r
        WHERE r.name = 'region' AND e.kind IN ('op', 'range') AND e.role != 'profiler'
        AND e.start_ns > r.start_ns AND e.start_ns < r.start_ns + r.duration_ns"""
    )
    assert sum(expected.values()) > 300 * STEPS
    assert Counter((name, tensor_shapes(json.loads(shapes))) for name, shapes in rows) == expected
    assert done.stdout.strip() == loss
    assert place.rows("SELECT DISTINCT line FROM events WHERE name = 'AddmmBackward0'") == [
        (place.line_with("loss.backward()"),)
    ]
    assert place.report()["steps"]["source"] == "optimizer"


NAME = "模型 ü.py"
CALL = "id(torch.zeros(sys._getframe().f_lineno))"
# Far jumps, calls over several lines, generators and a wide file name use every form of entry in a
# line table.
PROGRAM = f"""
import gc, sys, threading, torch

def on_thread():
    torch.ones(2, 1, 3, 1, 2, 1, 4, dtype=torch.bfloat16).sigmoid()
    print(threading.get_native_id())
thread = threading.Thread(target=on_thread)
thread.start()
thread.join()
with torch.profiler.record_function("größe; DROP"):
    torch.cat([torch.ones(2, 3), torch.ones(1, 3)])
class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.sinh()
Doubled.apply(torch.ones(1))
gc.collect()

exec("def launcher(x): return x.sin()")
launcher(torch.ones(1))  # made by exec

x, w = torch.rand(8, 8), torch.rand(8, 8, requires_grad=True)
for _ in range(20):
    x.sum().double()  # dies at once, and leaves its address to the number below
    x.ceil() * 3.0
y = (x @ w).tanh()
y.t().sum().backward()

def generate():
    for _ in range(2):
        yield {CALL}
{chr(10) * 300}
def main():
    [{CALL} for _ in generate()]
    try:
        x = (1,
             {CALL},
             {" " * 200}{CALL})
    finally:
        {CALL}
{(chr(10) + "    " + CALL) * 40}
main()

with torch.profiler.profile() as profile:
    for _ in range(50):
        x.cosh()
print(*(event.count for event in profile.key_averages() if event.key == "aten::cosh"))
"""


@pytest.fixture(scope="module")
def recorded(new_shared_place):
    place = new_shared_place()
    done = place.run(PROGRAM, name=NAME, flags=["--full"])
    place.other_tid, place.profiled = map(int, done.stdout.split())
    place.program = str(place.folder / NAME)
    return place


def one(place, name, columns):
    (row,) = place.rows(f"SELECT {columns} FROM event_details WHERE name = '{name}'")
    return row


def test_arguments_threads_ranges_and_collections(recorded):
    assert one(recorded, "aten::sigmoid", "shapes, dtypes, tid, line") == (
        "[[2,1,3,1,2,1,4]]",
        '["bfloat16"]',
        recorded.other_tid,
        recorded.line_with("sigmoid", NAME),
    )
    assert one(recorded, "aten::cat", "shapes, output_shapes") == ("[[[2,3],[1,3]],[]]", "[[3,3]]")
    assert one(recorded, "aten::sinh", "line") == (recorded.line_with("sinh", NAME),)
    assert one(recorded, "größe; DROP", "kind, file") == ("range", recorded.program)
    collections = recorded.rows("SELECT line FROM events WHERE kind = 'gc'")
    assert (recorded.line_with("gc.collect", NAME),) in collections


def test_lines_equal_the_interpreters_own(recorded):
    rows = recorded.rows(
        "SELECT output_shapes, line, file FROM event_details WHERE name = 'aten::zeros'"
    )
    assert len(rows) == 47
    assert [(json.loads(shapes)[0][0], recorded.program) for shapes, _, _ in rows] == [
        row[1:] for row in rows
    ]


def test_code_that_exec_made_has_its_callers_line(recorded):
    line = recorded.line_with("# made by exec", NAME)
    assert one(recorded, "aten::sin", "file, line") == (recorded.program, line)


def test_edges_follow_tensors_and_not_their_addresses(recorded):
    edges = recorded.rows(
        """SELECT producer.name, consumer.name, argument, count(*), count(DISTINCT tensor)
           FROM tensor_edges JOIN event_details consumer ON consumer.id = consumer
           LEFT JOIN event_details producer ON producer.id = producer GROUP BY 1, 2, 3"""
    )
    assert [edge for edge in edges if edge[1] == "aten::mul"] == [
        ("aten::ceil", "aten::mul", 0, 20, 20)
    ]
    assert ("aten::rand", "aten::ceil", 0, 20, 1) in edges
    assert ("aten::matmul", "aten::tanh", 0, 1, 1) in edges
    assert any(edge[1:3] == ("aten::tanh_backward", 1) and edge[0] for edge in edges)


def test_pytorchs_own_profiler_sees_its_operators(recorded):
    assert recorded.profiled == count(recorded, "aten::cosh") == 50


def test_children_record_their_operators_exactly_once(place):
    source = """
        import multiprocessing, os, torch
        class Squares:
            def __len__(self):
                return 12
            def __getitem__(self, index):
                return torch.tensor(float(index)).square()
        def work():
            for _ in range(7):
                torch.ones(2).cosh()
        if __name__ == "__main__":
            torch.ones(1).sinh()
            child = multiprocessing.get_context("fork").Process(target=work)
            child.start()
            child.join()
            total = 0
            for method, workers in ("fork", 2), ("spawn", 1), ("forkserver", 1):
                for batch in torch.utils.data.DataLoader(
                    Squares(), num_workers=workers, multiprocessing_context=method
                ):
                    total += int(batch.sum())
                    step()
            print(os.getpid(), child.pid, total)
        """
    done = place.run(with_prelude(source), flags=["--full"])
    parent, child, total = map(int, done.stdout.split())
    assert total == 3 * sum(index**2 for index in range(12))

    def counts(pattern):
        return dict(
            place.rows(f"SELECT pid, count(*) FROM events WHERE name LIKE '{pattern}' GROUP BY 1")
        )

    assert counts("aten::cosh") == {child: 7}
    assert counts("aten::sinh") == {parent: 1}
    assert sorted(counts("aten::square").values()) == [6, 6, 12, 12]
    assert counts("enumerate(DataLoader)%") == {parent: 3 * 13}
    report = place.report()
    assert [rank["pid"] for rank in report["ranks"]] == [parent]
    assert (report["capture"]["dropped"], report["capture"]["complete"]) == (0, True)
    assert "multi-threaded" not in done.stderr
    wait_until_spool_is_removed(place)
