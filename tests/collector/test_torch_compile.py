import json

import pytest

from product import CACHE, PYTHON, fewest_steps, share

pytestmark = pytest.mark.slow

# Dynamo does all of this alike for every backend, and the eager one needs no C++ compiler.
DYNAMO = """
    import functools, os, torch
    compiled = functools.partial(torch.compile, backend="eager", dynamic=False)

    @compiled
    def shaped(x, mode):
        return x.sin() if mode == "sin" else x.cos()
    shaped(torch.ones(32, 8), "sin")
    shaped(torch.ones(5, dtype=torch.float64), "cos")
    shaped(torch.ones(33, 8), "sin")
    shaped(torch.ones(8, 32).T, "sin")
    with torch.no_grad():
        shaped(torch.ones(32, 8), "sin")

    SCALE = 2
    @compiled
    def scaled(xs):
        return sum(xs) * SCALE
    scaled([torch.ones(2)])
    SCALE = 3
    scaled([torch.ones(2)])
    scaled([torch.ones(2), torch.ones(2)])

    class Net(torch.nn.Module):
        def forward(self, x):
            return x * 2 if self.training else x + 2
        def __repr__(self):
            raise SystemExit("the program's own code was run")
    net = Net()
    compiled(net)(torch.ones(2))
    compiled(net.eval())(torch.ones(2))

    for _ in range(2):
        exec(compile("def anew(x): return x + 1", __file__, "exec"))
        compiled(anew)(torch.ones(2))

    @compiled
    def restless(x, name):
        return x + len(name)
    for length in range(12):
        restless(torch.ones(2), "a" * length)

    def noisy(x):
        print(end="")
        return x + 1
    @compiled
    def broken(x):
        y = noisy(x * 2)
        if y.sum() > 0:
            y = y * 3
        return y
    @compiled
    def looping(x):
        for _ in range(3):
            if x.max() > 0:
                x = x - 1
        return x
    assert broken(torch.ones(1)).item() == 9 and looping(torch.ones(1)).item() == 0

    for layer in (torch.nn.Linear(4, 4), torch.nn.LayerNorm(4)):
        compiled(layer)(torch.ones(4))

    @compiled
    def infer(x):
        return x * 2
    ordinary = torch.ones(2)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            infer(ordinary)

    from torch._inductor.async_compile import AsyncCompile
    assert AsyncCompile.process_pool().submit(os.getpid).result() != os.getpid()
    print(torch._dynamo.utils.counters["frames"]["total"])

    @compiled(fullgraph=True)
    def strict_branch(x):
        return x + 1 if x.mean() > 0 else x
    @compiled(fullgraph=True)
    def strict_limit(x, name):
        return x + len(name)
    torch._dynamo.config.cache_size_limit = 1
    strict_limit(torch.ones(1), "a")
    for fails in (strict_branch, lambda x: strict_limit(x, "bb")):
        try:
            fails(torch.ones(1))
        except Exception:
            print("raised")
"""

INDUCTOR = """
    import json, torch
    from torch._dynamo.utils import counters

    @torch.compile
    def gate(x):
        return (x.sin() * x).tanh()

    x = torch.linspace(-1, 1, 2**19, requires_grad=True)
    for _ in range(60):
        x.grad = None
        gate(x).sum().backward()
    print(json.dumps({"sum": x.grad.double().abs().sum().item(), **counters["inductor"]}))
"""


@pytest.fixture(scope="module")
def dynamo(new_shared_place):
    place = new_shared_place()
    done = place.run(DYNAMO, flags=["--full"], env={"TORCHINDUCTOR_COMPILE_THREADS": 2})
    frames, *place.raised = done.stdout.split()
    place.frames = int(frames)
    place.found = place.report()
    return place


def reasons_of(report, name):
    calls = sorted((c for c in report["compiles"] if c["name"] == name), key=lambda c: c["line"])
    return [recompile["reason"] for call in calls for recompile in call["recompiles"]]


class TestDynamo:
    def test_compiles_are_counted_as_dynamo_counts_them(self, dynamo):
        earlier = [call for call in dynamo.found["compiles"] if "strict" not in call["name"]]
        assert sum(call["count"] for call in earlier) == dynamo.frames
        assert not [w for w in dynamo.found["capture"]["warnings"] if "compile" in w]
        first = next(c for c in dynamo.found["compiles"] if c["name"] == "broken")
        assert first["line"] == dynamo.line_with("assert broken(")
        assert set(first["phases"]) == {"tracing", "backend", "guard building"}

    def test_a_recompile_is_set_against_the_closest_earlier_one(self, dynamo):
        assert reasons_of(dynamo.found, "shaped")[1:] == [
            "argument x: f32[32,8] became f32[33,8]",
            "argument x: f32[32,8] became f32[32,8] with strides [1, 32]",
            "grad mode: on became off",
        ]

    def test_whatever_is_guarded_can_be_the_reason(self, dynamo):
        assert reasons_of(dynamo.found, "scaled") == [
            "global SCALE: 2 became 3",
            "argument xs: a list of 1 became a list of 2",
        ]
        assert reasons_of(dynamo.found, "Net.forward") == [
            "argument self.training: True became False"
        ]
        assert reasons_of(dynamo.found, "anew")[0].startswith("a new function object")

    def test_inference_mode_is_named(self, dynamo):
        assert reasons_of(dynamo.found, "infer") == ["inference mode: off became on"]

    def test_another_kind_of_module_is_no_recompile(self, dynamo):
        assert "LayerNorm.forward" in {call["name"] for call in dynamo.found["compiles"]}
        assert reasons_of(dynamo.found, "LayerNorm.forward") == []

    def test_graph_breaks_have_their_line_and_reason(self, dynamo):
        reasons = {found["line"]: found["reason"] for found in dynamo.found["graph_breaks"]}
        assert "print" in reasons.pop(dynamo.line_with("print(end"))
        assert reasons.pop(dynamo.line_with("y.sum() > 0")) == "a branch on a tensor's value"
        assert reasons.pop(dynamo.line_with("x.max() > 0")) == (
            "a branch on a tensor's value; all of looping runs uncompiled"
        )
        assert "limit" in reasons.pop(dynamo.line_with("def restless") - 1)
        assert not reasons

    def test_a_compile_that_raises_is_no_graph_break(self, dynamo):
        assert dynamo.raised == ["raised"] * 2
        first_line = dynamo.line_with("def strict_branch") - 1
        assert max(found["line"] for found in dynamo.found["graph_breaks"]) < first_line

    def test_operators_on_fake_tensors_are_not_recorded(self, dynamo):
        assert dynamo.rows("SELECT count(*) FROM events WHERE name = 'aten::sin'") == [(4,)]

    def test_the_compilers_workers_are_left_alone(self, dynamo):
        assert len(dynamo.found["ranks"]) == 1
        assert not dynamo.rows("SELECT 1 FROM processes WHERE command LIKE '%compile_worker%'")

    def test_regions_and_guard_lookups_are_operators(self, dynamo):
        roles = dynamo.rows(
            "SELECT DISTINCT substr(name, 1, 21), role FROM event_details WHERE name LIKE 'Torch%'"
        )
        assert dict(roles) == {
            "Torch-Compiled Region": "compiled_call",
            "TorchDynamo Cache Loo": "framework",
        }


def test_fused_kernels_are_seen_and_the_cache_still_hits(place):
    # Kept between runs of the tests, as compiling it takes half a minute.
    env = {"TORCHINDUCTOR_CACHE_DIR": CACHE / "kernel-cache", "TORCHINDUCTOR_FX_GRAPH_CACHE": 1}
    env["TORCHINDUCTOR_COMPILE_THREADS"] = 1
    plain = json.loads(place.execute(PYTHON, place.write(INDUCTOR), env=env).stdout)
    recorded = json.loads(place.run(INDUCTOR, flags=["--full"], env=env).stdout)
    assert recorded["sum"] == plain["sum"]
    assert recorded["fxgraph_cache_hit"] == 2 and "fxgraph_cache_miss" not in recorded

    report = place.report()
    assert fewest_steps(60) <= report["steps"]["count"] <= 60
    assert share(report, "compile") == 0
    kernels = [o for o in report["operators"] if (o["name"] or "").startswith("cpp_fused")]
    assert [round(kernel["calls_per_step"]) for kernel in kernels] == [1, 1]
    assert all(k["ledger"]["compute"] > 0.7 * k["total_ns"] for k in kernels)
    assert {line["file"] for line in report["lines"]} <= {str(place.folder / "program.py"), None}


def test_an_interface_that_changed_turns_off_only_its_feature(place):
    place.run("""
        import torch, torch._dynamo
        del torch._dynamo.utils.graph_break_reasons

        @torch.compile(backend="eager")
        def halve(x):
            return x / 2 if x.sum() > 0 else x
        assert halve(torch.ones(1)).item() == halve(torch.ones(1).double()).item() == 0.5
    """)
    report = place.report()
    (warning,) = (w for w in report["capture"]["warnings"] if "compile" in w)
    assert "graph breaks are not listed" in warning
    assert not report["graph_breaks"]
    assert reasons_of(report, "halve") == ["argument x: f32[1] became f64[1]"]
