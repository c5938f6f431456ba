"""What samples say that a program does, and where."""

import json
import shutil
from pathlib import Path

import pytest

from product import PACKAGES, PYTHON, share, top_line
from tour import Tour, with_prelude

KNOWN_SPLIT = """
    import json, time, torch
    square, large, rows = torch.randn(400, 400), torch.randn(2_000_000), [[0.5] * 200] * 300
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    parts = {
        "wait": lambda: time.sleep(0.006),
        "user_code": lambda: sum(i * i for i in range(100_000)),
        "compute": lambda: (square @ square, large.sigmoid_(), large.tanh_()),
        "transfer": lambda: torch.tensor(rows),
    }
    spent = dict.fromkeys(parts, 0.0)
    for _ in range(60):
        for category, part in parts.items():
            start = time.perf_counter()
            part()
            spent[category] += time.perf_counter() - start
        optimizer.step()
    print(json.dumps({k: v / sum(spent.values()) for k, v in spent.items()}))
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_known_split(stored, threads):
    expected = json.loads(stored.run(KNOWN_SPLIT, env={"OMP_NUM_THREADS": threads}).stdout)
    report = stored.report()
    for category, true_share in expected.items():
        assert share(report, category) == pytest.approx(true_share, abs=0.08), category
        assert top_line(report, category) == stored.line_with(f'"{category}":')


OPERANDS = """
    import torch
    square, large, rows = torch.randn(400, 400), torch.randn(2_000_000), [[0.5] * 200] * 300
"""
EACH_CATEGORY = """
    time.sleep(0.3)  # asleep
    for _ in cpu_seconds(0.4): sum(i * i for i in range(100_000))  # own
    for _ in cpu_seconds(0.4): square @ square, large.sigmoid_(), large.tanh_()  # kernels
    for _ in cpu_seconds(0.4): torch.tensor(rows)  # conversion
"""
SET_UP = """
    import queue, threading
    model, x = torch.nn.Linear(4, 4), torch.ones(2, 4)
    optimizer = torch.optim.Adam(model.parameters())
    def produce():
        for _ in range(30):
            batches.put(sum([k * k for k in range(300_000)]))
        print(time.thread_time_ns())
    batches = queue.Queue(2)
    class Slow(list):
        def __getitem__(self, index):
            return time.sleep(0.05) or index  # in a worker
    loader = torch.utils.data.DataLoader(
        Slow(range(12)), num_workers=1, multiprocessing_context="fork"
    )
"""
MORE = """
    for _ in cpu_seconds(2): model(x).sum().backward(), optimizer.step()  # tiny
    threading.Thread(target=produce).start()
    for _ in range(30): torch.ones(3).add(batches.get() > 0)
    for batch in loader: batch.sum()
    torch.set_num_threads(2)
    for _ in cpu_seconds(0.4): square @ square, large.sigmoid_(), large.tanh_()  # two threads
"""


@pytest.fixture(scope="module")
def tour(new_shared_place):
    return Tour(new_shared_place(), OPERANDS + SET_UP, EACH_CATEGORY + MORE)


def assert_each_category_is_seen(tour, transfer_counts_as=("transfer",)):
    assert tour.share_at("# asleep", "wait") > 0.5
    assert tour.share_at("# own", "user_code") > 0.8
    assert tour.share_at("# kernels", "compute") > 0.8
    assert tour.share_at("# conversion", *transfer_counts_as) > 0.8


@pytest.mark.slow
class TestTour:
    def test_each_category_is_seen_at_its_line(self, tour):
        assert_each_category_is_seen(tour)
        assert tour.share_at("# two threads", "compute") > 0.8

    def test_equal_cpu_times_get_equal_shares_of_the_samples(self, tour):
        counts = dict(
            tour.place.rows(
                """SELECT line, count(*) FROM samples JOIN stacks ON stacks.id = stack
                JOIN frames ON frames.id = user_frame WHERE NOT blocked GROUP BY 1"""
            )
        )
        parts = [counts[tour.place.line_with(f"# {n}")] for n in ("own", "kernels", "conversion")]
        assert [part / sum(parts) for part in parts] == pytest.approx([1 / 3] * 3, abs=0.1)

    def test_every_layer_of_the_framework_is_seen(self, tour):
        layers = {"framework_python", "bindings", "dispatcher", "autograd", "allocator"}
        assert layers <= set(tour.report["activities"]["framework_overhead"])
        assert tour.share_at("# tiny", "framework_overhead") > 0.7
        assert tour.share_at("# tiny", "unattributed") < 0.03

    def test_a_wait_for_a_busy_thread_is_charged_to_that_threads_line(self, tour):
        producers_cpu_ns = int(tour.stdout)
        assert tour.ledger_at("batches.put")["user_code"] > producers_cpu_ns / 3

    def test_a_wait_for_a_loader_is_charged_to_its_workers_line(self, tour):
        assert tour.ledger_at("# in a worker")["user_code"] > 12 * 0.05e9 / 2


@pytest.mark.slow
def test_each_category_is_seen_with_stripped_libraries(place):
    finder = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    torch = Path(place.execute(PYTHON, "-c", finder).stdout.strip())
    copy = place.folder / "site-packages"
    stripped = [torch / "lib" / f"lib{name}.so" for name in ("torch_cpu", "torch_python", "c10")]
    (copy / "torch/lib").mkdir(parents=True)
    for path in (*torch.parent.iterdir(), *torch.iterdir(), *(torch / "lib").iterdir()):
        counterpart = copy / path.relative_to(torch.parent)
        if path in stripped:
            place.execute("objcopy", "-S", path, counterpart)
        elif not counterpart.exists():
            counterpart.symlink_to(path)
    try:
        tour = Tour(place, OPERANDS, EACH_CATEGORY, env={"PYTHONPATH": copy})
    finally:
        shutil.rmtree(copy)
    # Some releases export the converting function's name, which then outlives stripping.
    assert_each_category_is_seen(tour, ("transfer", "framework_overhead"))
    nameless = (
        f"SELECT count(*) FROM frames WHERE file LIKE '{copy}%libtorch_cpu.so' AND function IS NULL"
    )
    assert place.rows(nameless) == [(1,)]
    assert any("stripped" in warning for warning in tour.report["capture"]["warnings"])


def test_waits_are_told_apart_and_never_cut_short(place):
    done = place.run(
        """
        import ctypes, select, socket, threading
        libc, (idle, _other) = ctypes.CDLL(None), socket.socketpair()
        interrupted = 0
        for _ in range(10):
            sum(range(100_000))
            interrupted += libc.usleep(20_000) != 0
            threading.Event().wait(0.02)
            select.select([idle], [], [], 0.02)
        print(interrupted)
        """
    )
    assert done.stdout == "0\n"
    rows = place.rows(
        """SELECT line, activity FROM samples JOIN stacks ON stacks.id = stack
        JOIN frames ON frames.id = user_frame WHERE blocked GROUP BY 1, 2 ORDER BY count(*)"""
    )
    most_frequent = dict(rows)
    expected = {"usleep": "sleep", "Event()": "lock", "select.select": "io"}
    assert {text: most_frequent[place.line_with(text)] for text in expected} == expected


def test_installed_code_is_the_users_only_on_request(place):
    library = place.folder / "site-packages"
    library.mkdir()
    (library / "mine.py").write_text("def work():\n    sum(range(10_000_000))\n")
    for flags, file in (([], "program.py"), (["--user-code", library], "mine.py")):
        place.run("import mine\nmine.work()\n", flags=flags, env={"PYTHONPATH": library})
        assert Path(place.report()["lines"][0]["file"]).name == file


@pytest.mark.slow
def test_a_long_system_call_gets_the_samples_of_all_its_time(place):
    source = """
    import mmap, time, gapscope
    gapscope.step()
    start = time.thread_time()
    while time.thread_time() < start + 0.5:
        mmap.mmap(-1, 200 << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
    middle = time.thread_time()
    while time.thread_time() < 2 * middle - start:
        sum(range(10_000))
    """
    place.run(source, env={"PYTHONPATH": PACKAGES})
    by_line = dict(
        place.rows(
            "SELECT line, count(*) FROM samples JOIN stacks ON stacks.id = stack"
            " JOIN frames ON frames.id = frame WHERE NOT blocked GROUP BY 1"
        )
    )
    assert by_line[place.line_with("POPULATE")] > by_line[place.line_with("sum(")] / 2


def test_a_call_from_c_adds_no_frame_of_the_interpreters(place):
    place.run(with_prelude("step(); max(range(300), key=lambda _: sum(range(20_000))); step()"))
    python_files = "SELECT DISTINCT file FROM frames WHERE owner != 'native' AND file LIKE '<sh%'"
    assert place.rows("SELECT 1 FROM frames WHERE function LIKE '%<lambda>' LIMIT 1")
    assert place.rows(python_files) == []
