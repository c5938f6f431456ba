"""Phases, modules and requests of live programs. Only counts, names and sums are asserted."""

import pytest

pytestmark = pytest.mark.slow


def phases_of(report):
    assert sum(phase["total_ns"] for phase in report["phases"]) == report["run_ns"]
    assert sum(function["self_ns"] for function in report["functions"]) == report["run_ns"]
    return {phase["name"]: phase["count"] for phase in report["phases"]}


def all_steps(report):
    return report["steps"]["count"] + report["steps"]["warm_up"], report["steps"]["unit"]


def test_a_loop_by_hand_has_its_phases_and_modules(place):
    place.run(
        """
        import inspect, signal, torch
        from torch import nn

        class Agent(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.ModuleList(nn.Linear(256, 256) for _ in range(2))
                self.head = nn.Linear(256, 1)

            def loss(self, x):
                for layer in self.layers:
                    x = layer(x)
                return self.head(x).sum()

        signal.signal(signal.SIGURG, signal.SIG_DFL)
        agent, x = Agent(), torch.rand(256, 256)
        optimizers = [torch.optim.SGD(part.parameters(), 1e-9) for part in agent.children()]
        for step in range(24):
            for optimizer in optimizers:
                for _ in range(2):
                    agent.loss(x).backward()
                optimizer.step()
            if step % 8 == 7:
                with torch.no_grad():
                    for _ in range(10):
                        agent.loss(x)
        assert inspect.isfunction(nn.Module.__call__)
        assert not nn.modules.module._global_forward_hooks
        """,
        flags=["--full"],
    )
    report = place.report()
    assert all_steps(report) == (24, "optimizer step")
    assert report["steps"]["batches"] == 2
    assert phases_of(report)["eval"] == 3
    assert {"forward", "backward", "optimizer"} <= set(phases_of(report))
    modules = {module["name"]: module for module in report["modules"]}
    assert set(modules) == {"", "layers", "layers.0", "layers.1", "head"}
    assert modules["layers.1"]["model"] == "Agent"
    assert modules["layers.1"]["backward_ns"] > 0
    assert not [note for note in report["capture"]["warnings"] if "SIGURG" in note]
    assert place.rows("SELECT count(*) FROM events WHERE kind = 'scope'") == [(0,)]


def test_modules_leave_a_compiled_graph_whole(place):
    printed = place.run(
        """
        import torch
        from torch import nn

        graphs = []
        def backend(graph, inputs):
            graphs.append(graph)
            return graph

        model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))
        compiled = torch.compile(model, backend=backend, fullgraph=True)
        for _ in range(20):
            compiled(torch.rand(4, 8))
        print(len(graphs))
        """
    ).stdout
    assert printed == "1\n"
    report = place.report()
    assert [module["model"] for module in report["modules"]] == ["Sequential"]
    assert phases_of(report)["forward"] == 20


def test_tokens_are_counted_by_their_shapes(place):
    place.run(
        """
        import torch

        model = torch.nn.Sequential(torch.nn.Embedding(50, 16), torch.nn.Linear(16, 50))
        with torch.inference_mode():
            for length in (20, 30, 25):
                tokens = torch.zeros(2, length, dtype=torch.long)
                for _ in range(10):
                    tokens = model(input=tokens)[:, -1:].argmax(-1)
        """
    )
    report = place.report()
    assert all_steps(report) == (27, "token")
    assert {"prefill": 3, "decode": 27}.items() <= phases_of(report).items()


def test_jitted_steps_are_counted_exactly(place):
    pytest.importorskip("jax")
    place.run(
        """
        import jax, jax.numpy as jnp

        @jax.jit
        def update(w):
            loss, gradient = jax.value_and_grad(lambda w: jnp.tanh(w @ w).sum())(w)
            return w - 1e-3 * gradient, loss

        score = jax.jit(lambda w: w.sum())
        w = jnp.eye(16)
        for step in range(3000):
            w, loss = update(w)
            if step % 10 == 0:
                float(loss)
            if step % 1000 == 999:
                print([float(score(w)) for _ in range(8)])
        """
    )
    report = place.report()
    assert all_steps(report) == (3000, "update() call")
    assert phases_of(report)["eval"] == 3


SERVERS = {
    "threads": """
        import http.client, http.server, threading

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                work()
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.daemon_threads = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for _ in range(3):
            connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
            for _ in range(4):
                connection.request("GET", "/")
                connection.getresponse().read()
                time.sleep(0.02)
            connection.close()
        """,
    "pool": """
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(2) as pool:
            for _ in range(12):
                pool.submit(work).result()
                time.sleep(0.02)
        """,
    "tasks": """
        import asyncio

        async def handle():
            work()

        async def main():
            for _ in range(12):
                await asyncio.create_task(handle())
                await asyncio.sleep(0.02)

        asyncio.run(main())
        """,
    "queue": """
        import queue, threading

        jobs, answers = queue.Queue(), queue.Queue()

        def serve():
            while jobs.get():
                answers.put(work())

        threading.Thread(target=serve).start()
        for _ in range(12):
            jobs.put(True)
            answers.get()
            time.sleep(0.2)
        jobs.put(False)
        """,
}


@pytest.mark.parametrize("server", SERVERS)
def test_requests_are_counted_and_idle_time_is_no_finding(place, server):
    start = """
        import time, torch

        model, x = torch.nn.Linear(256, 256).eval(), torch.rand(256, 256)

        def work():
            return model(x)
        """
    place.run(start + SERVERS[server])
    report = place.report()
    assert all_steps(report) == (12, "request")
    assert {"request": 12}.items() <= phases_of(report).items()
    assert 0 < report["requests"]["p50_ns"] <= report["requests"]["p99_ns"]
    assert "blocking_io" not in [finding["kind"] for finding in report["findings"]]


def test_a_workers_slow_function_is_named_and_the_fix_is_at_the_loader(place):
    place.run(
        """
        import torch

        def slow_transform():
            return sum(i * i for i in range(400_000))

        class Data(torch.utils.data.Dataset):
            def __len__(self):
                return 60

            def __getitem__(self, index):
                return torch.full((4,), slow_transform() % 3.0)

        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        loader = torch.utils.data.DataLoader(Data(), num_workers=1, multiprocessing_context="fork")
        for batch in loader:
            model(batch).sum().backward()
            optimizer.step()
        """
    )
    report = place.report()
    assert "slow_transform" in [function["function"] for function in report["functions"]]
    (finding,) = (each for each in report["findings"] if each["kind"] == "data_loading")
    assert finding["fix_at"]["line"] == place.line_with("loader = ")
    assert "slow_transform" in " ".join(finding["evidence"])
    assert 0 < finding["run_saving"] <= finding["saving"]
