"""Advice on real programs. tests/analyzers has each of its conditions on made-up ones."""

import json

import pytest


def recorded(place, name):
    rows = place.rows(f"SELECT attributes FROM event_details WHERE name = '{name}'")
    return [json.loads(attributes) for (attributes,) in rows]


@pytest.mark.slow
def test_options_are_recorded_and_an_optimizer_is_told_only_what_it_takes_and_lacks(place):
    done = place.run(
        """
        import inspect, json, torch
        from torch import optim

        def takes(kind, option):
            try:
                return bool(kind([torch.zeros(2, 2, requires_grad=True)], **{option: False}))
            except TypeError:
                return False

        kinds = [k for k in vars(optim).values() if isinstance(k, type) and k != optim.Optimizer]
        options = "fused", "foreach", "capturable"
        print(json.dumps({k.__name__: {o: takes(k, o) for o in options} for k in kinds}))
        assert "param_group" in inspect.signature(optim.Optimizer.add_param_group).parameters

        class Stream(torch.utils.data.IterableDataset):
            def __iter__(self):
                return iter([0])
        list(torch.utils.data.DataLoader(Stream()))
        list(torch.utils.data.DataLoader([0], num_workers=1, multiprocessing_context="fork"))

        def leaves(stride=1):
            return [torch.rand(4, 8 * stride)[:, ::stride].requires_grad_() for _ in range(20)]

        class Wrapper:  # as Lightning makes it
            def __init__(self, inner):
                self._optimizer = inner
                self.__class__ = type("LightningAdamW", (Wrapper, type(inner)), {})
            def __getattr__(self, name):
                return getattr(self._optimizer, name)
            def step(self, closure):
                return self._optimizer.step(closure)

        tensors = leaves(), leaves(), leaves(2), leaves()
        plain, nadam = optim.Adagrad(tensors[0]), optim.NAdam(tensors[1])
        strided = optim.Adam(tensors[2])
        wrapped = Wrapper(optim.AdamW(tensors[3], fused=True))
        wrapped.load_state_dict(wrapped.state_dict())

        def closure(groups=tensors[3:]):
            torch.stack([each for group in groups for each in group]).sum().backward()

        closure(tensors)
        for _ in range(150):
            wrapped.step(closure)
            plain.step()
            nadam.step()
            strided.step()
        """,
        flags=["--full"],
    )
    findings = [f for f in place.report()["findings"] if f["kind"] == "per_parameter_optimizer"]
    assert {f["line"]: f["advice"].replace(",", ".").partition(".")[0] for f in findings} == {
        place.line_with("plain.step"): "Construct Adagrad with fused=True",
        place.line_with("nadam.step"): "Construct NAdam with foreach=True",
        place.line_with("strided.step"): "Construct Adam with foreach=True",
    }
    truth = json.loads(done.stdout)
    events = recorded(place, "optimizer options")
    assert len({event["class"] for event in events}) > 10
    for event in events:
        takes = truth[event["class"]]
        assert {option: event[f"takes_{option}"] for option in takes} == takes, event["class"]
    loaders = recorded(place, "data loader options")
    assert [(event["iterable"], event["workers"]) for event in loaders] == [(1, 0), (0, 1)]


LOADER = """
    import sys, time, torch
    from torch.utils import data

    def item(n):
        time.sleep(0.02)
        return torch.full((8,), float(n))

    class Stream(data.IterableDataset):
        def __iter__(self):
            return map(item, range(30))

    class Rows(list):
        def __getitem__(self, n):
            return item(n)

    if sys.argv[1] == "stream":
        loader, epochs = data.DataLoader(Stream()), 1
    else:
        loader = data.DataLoader(Rows(range(12)), num_workers=2, multiprocessing_context="fork")
        epochs = 3
    weight = torch.zeros(8, requires_grad=True)
    optimizer = torch.optim.SGD([weight], 0.1)
    for _ in range(epochs):
        for batch in loader:
            (batch * weight).sum().backward()
            optimizer.step()
    """


def finding_on_loader(stored, dataset):
    stored.run(LOADER, dataset)
    return next(f for f in stored.report()["findings"] if f["kind"] == "data_loading")


def test_an_iterable_dataset_is_not_given_workers(stored):
    assert "num_workers" not in finding_on_loader(stored, "stream")["advice"]


def test_workers_are_counted_once_however_many_epochs_start_them(stored):
    assert " 2 workers " in " " + finding_on_loader(stored, "rows")["evidence"][0]


@pytest.mark.slow
def test_batching_a_policy_is_not_credited_with_its_environment(place):
    place.run(
        """
        import torch

        actor = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
        optimizer = torch.optim.SGD(actor.parameters(), 1e-3)
        state = torch.rand(1, 8)

        def simulate():
            return sum(n % 7 for n in range(6000))

        for _ in range(5):
            with torch.no_grad():
                for _ in range(400):
                    actor(state).item()
                    simulate()
            for _ in range(100):
                actor(state).sum().backward()
                optimizer.step()
        """,
    )
    report = place.report()
    unprofiled_ns = report["steady_ns"] - report["ledger"]["profiler"]
    taken_ns = {each["line"]: sum(each["ledger"].values()) for each in report["lines"]}
    for finding in report["findings"]:
        lines = [each["line"] for each in (finding, *finding["other_lines"])]
        own_ns = sum(taken_ns.get(line, 0) for line in lines)
        assert finding["saving_high"] <= own_ns / unprofiled_ns + 1e-3, finding
    first = report["findings"][0]
    assert (first["kind"], first["line"]) == ("slow_user_code", place.line_with("n % 7"))
