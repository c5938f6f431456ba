"""The programs time their own parts, so that a slow machine moves both sides alike."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from product import PYTHON, fewest_steps, share, top_line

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
    for _ in range(150):
        for category, part in parts.items():
            start = time.perf_counter()
            part()
            spent[category] += time.perf_counter() - start
        optimizer.step()
    print(json.dumps({k: v / sum(spent.values()) for k, v in spent.items()}))
"""


def check_known_split(place, transfer_counts_as=("transfer",), **options):
    expected = json.loads(place.run(KNOWN_SPLIT, **options).stdout)
    report = place.report()
    for part, true_share in expected.items():
        allowed = transfer_counts_as if part == "transfer" else (part,)
        category = max(allowed, key=lambda name: share(report, name))
        assert share(report, category) == pytest.approx(true_share, abs=0.08), category
        assert top_line(report, category) == place.line_with(f'"{part}":')


@pytest.mark.parametrize("threads", [1, 2])
def test_known_split(place, threads):
    check_known_split(place, env={"OMP_NUM_THREADS": threads})


def test_known_split_with_stripped_libraries(place):
    finder = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    torch = Path(place.execute(PYTHON, "-c", finder).stdout.strip())
    copy = place.folder / "site-packages"
    copy.mkdir()
    for package in torch.parent.iterdir():
        if package != torch:
            (copy / package.name).symlink_to(package)
    subprocess.run(["cp", "--recursive", "--symbolic-link", torch, copy], check=True)
    for name in ("libtorch_cpu.so", "libtorch_python.so", "libc10.so"):
        (copy / "torch/lib" / name).unlink()
        subprocess.run(
            ["objcopy", "-S", torch / "lib" / name, copy / "torch/lib" / name], check=True
        )
    try:
        # Some releases export the converting function's name, which then outlives stripping.
        check_known_split(place, ("transfer", "framework_overhead"), env={"PYTHONPATH": copy})
    finally:
        shutil.rmtree(copy)
    nameless = (
        f"SELECT count(*) FROM frames WHERE file LIKE '{copy}%libtorch_cpu.so' AND function IS NULL"
    )
    assert place.rows(nameless) == [(1,)]
    assert any("stripped" in warning for warning in place.report()["capture"]["warnings"])


def test_every_layer_of_the_framework_is_seen(place):
    place.run(
        """
        import time, torch
        model, x = torch.nn.Linear(4, 4), torch.ones(2, 4)
        optimizer = torch.optim.Adam(model.parameters())
        end = time.thread_time() + 2
        while time.thread_time() < end:
            model(x).sum().backward()
            optimizer.step()
        """
    )
    report = place.report()
    layers = {"framework_python", "bindings", "dispatcher", "autograd", "allocator"}
    assert layers <= set(report["activities"]["framework_overhead"])
    assert share(report, "framework_overhead") > 0.7
    assert share(report, "unattributed") < 0.03


def test_waits_are_told_apart_and_never_cut_short(place):
    done = place.run(
        """
        import ctypes, select, socket, threading
        libc, (idle, _other) = ctypes.CDLL(None), socket.socketpair()
        interrupted = 0
        for _ in range(40):
            sum(range(100_000))
            interrupted += libc.usleep(8000) != 0
            threading.Event().wait(0.008)
            select.select([idle], [], [], 0.008)
        print(interrupted)
        """
    )
    assert done.stdout == "0\n"
    rows = place.rows(
        """SELECT line, activity FROM samples JOIN stacks ON stacks.id = stack
        JOIN frames ON frames.id = user_frame WHERE blocked GROUP BY 1, 2 HAVING count(*) > 15"""
    )
    expected = {"usleep": "sleep", "Event()": "lock", "select.select": "io"}
    assert dict(rows) == {place.line_with(text): activity for text, activity in expected.items()}


def test_installed_code_is_the_users_only_on_request(place):
    library = place.folder / "site-packages"
    library.mkdir()
    (library / "mine.py").write_text("def work():\n    sum(range(20_000_000))\n")
    for flags, file in (([], "program.py"), (["--user-code", library], "mine.py")):
        place.run("import mine\nmine.work()\n", flags=flags, env={"PYTHONPATH": library})
        assert Path(place.report()["lines"][0]["file"]).name == file


def test_a_wait_for_a_busy_thread_is_charged_to_that_threads_line(place):
    place.run(
        """
        import queue, threading, torch
        def produce():
            for _ in range(60):
                batches.put(sum([k * k for k in range(300_000)]))
        batches = queue.Queue(2)
        threading.Thread(target=produce).start()
        for _ in range(60):
            torch.ones(3).add(batches.get() > 0)
        """
    )
    report = place.report()
    assert fewest_steps(60) <= report["steps"]["count"] <= 60
    assert top_line(report, "user_code") == place.line_with("batches.put")
    assert share(report, "user_code") > 0.25  # on a crowded machine, the rest waits for a CPU


def test_a_wait_for_a_loader_is_charged_to_its_workers_line(place):
    place.run(
        """
        import time, torch
        class Slow(list):
            def __getitem__(self, index):
                return time.sleep(0.02) or index
        for batch in torch.utils.data.DataLoader(
            Slow(range(50)), num_workers=1, multiprocessing_context="fork"
        ):
            batch.sum()
        """
    )
    assert top_line(place.report(), "user_code") == place.line_with("time.sleep")
