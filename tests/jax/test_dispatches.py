"""What the JAX probe records of dispatches, reads and uploads, and that the host is unharmed."""

import collections
import gzip
import json
import sys

import pytest

from product import PACKAGES, PYTHON

pytestmark = pytest.mark.slow

MIXED = """
    import collections, dataclasses, functools, json, sys
    import jax, jax.numpy as jnp, numpy as np

    compiles = collections.Counter()
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiles.update([event.rsplit("/")[-1]]))

    @functools.partial(jax.tree_util.register_dataclass, data_fields=["w", "b"], meta_fields=[])
    @dataclasses.dataclass
    class Layer:
        w: jax.Array
        b: jax.Array

    @jax.jit
    def apply(layer, x):
        return {"y": jnp.tanh(x @ layer.w + layer.b)}

    def work():
        layer = Layer(jnp.ones((8, 4)), jnp.zeros(4, jnp.bfloat16))
        data, total = np.arange(24.0).reshape(3, 8), 0.0
        for i in range(5):
            y = apply(layer, data)["y"]  # same data
            z = functools.partial(apply, layer)(data + i)["y"]  # new data
            total += float(jax.lax.sin(y).sum())  # eager
            total += np.asarray(z).sum()  # read
            jax.block_until_ready([y, z])  # wait for both
            jax.device_put(np.ones(100, np.float32)).block_until_ready()  # explicit
        ahead = apply.lower(layer, data[:2]).compile()
        total += ahead(layer, data[:2])["y"][0, 0].item()
        return total + float(jax.grad(lambda x: apply(layer, x)["y"].sum())(data).sum())

    if len(sys.argv) > 1:
        with jax.profiler.trace(sys.argv[1]):
            total = work()
    else:
        total = work()
    print(json.dumps({"total": float(total), "compiles": compiles}))
"""


@pytest.fixture(scope="module")
def mixed(new_shared_place):
    place = new_shared_place()
    place.plain = json.loads(place.execute(PYTHON, place.write(MIXED), "theirs").stdout)
    done = place.run(MIXED, flags=["--full"])
    place.recorded, place.stderr = json.loads(done.stdout), done.stderr
    return place


def dispatches_seen_by_jax(folder):
    """JAX's profiler notes a call twice, once inside the other."""
    (trace,) = folder.rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    names = [e["name"] for e in events if e.get("name", "").startswith("PjitFunction(")]
    plain = [name[len("PjitFunction(") : -1].removeprefix("jit(").rstrip(")") for name in names]
    return {name: count // 2 for name, count in collections.Counter(plain).items()}


def events_at(place, text, columns, where):
    return place.rows(
        f"SELECT {columns} FROM event_details WHERE line = {place.line_with(text)} AND {where} "
        "ORDER BY start_ns"
    )


def test_the_program_is_unchanged(mixed):
    assert mixed.recorded == mixed.plain
    assert "tensorflow" not in mixed.stderr
    assert not [w for w in mixed.report()["capture"]["warnings"] if "JAX" in w or "XLA" in w]


def test_dispatch_counts_equal_those_of_jaxs_profiler(mixed):
    ours = dict(mixed.rows("SELECT name, count(*) FROM events WHERE kind = 'op' GROUP BY name"))
    assert ours["apply"] >= 12
    assert ours == dispatches_seen_by_jax(mixed.folder / "theirs")


def test_compile_counts_equal_those_of_jax_monitoring(mixed):
    names = mixed.rows("SELECT name FROM events WHERE kind = 'compile'")
    theirs = mixed.plain["compiles"]
    assert collections.Counter(name.split()[0] for (name,) in names) == {
        "tracing": theirs["jaxpr_trace_duration"],
        "lowering": theirs["jaxpr_to_mlir_module_duration"],
        "XLA": theirs["backend_compile_duration"],
        "compile": theirs["backend_compile_duration"],
    }


def test_a_dispatch_has_its_line_shapes_and_dtypes(mixed):
    columns = "role, shapes, dtypes, output_shapes, json_extract(attributes, '$.leaves')"
    arguments = ("[[8,4],[4],[3,8]]", '["float32","bfloat16","float64"]')
    expected = [("compiled_call", *arguments, "[[3,4]]", 3)] * 5
    assert events_at(mixed, "# same data", columns, "kind = 'op'") == expected
    assert events_at(mixed, "# new data", columns, "kind = 'op'") == expected
    assert events_at(mixed, "# eager", "role", "kind = 'op' AND name = 'sin'") == [("none",)] * 5


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("# eager", "float(jax.Array)"),
        ("# read", "np.asarray(jax.Array)"),
        ("# wait for both", "block_until_ready"),
        ("# explicit", "block_until_ready"),
    ],
)
def test_each_read_and_wait_is_recorded_once(mixed, text, name):
    waits = "role = 'synchronize' AND name != 'waiting for XLA'"
    assert events_at(mixed, text, "name", waits) == [(name,)] * 5


@pytest.mark.parametrize(
    ("text", "size", "sources"),
    [("# same data", 192, 1), ("# new data", 192, 5), ("# explicit", 400, 1)],
)
def test_uploads_have_bytes_and_tell_repeated_data_from_new(mixed, text, size, sources):
    uploads = events_at(mixed, text, "bytes, attributes", "role = 'conversion'")
    assert [count for count, _ in uploads] == [size] * 5
    assert len({json.loads(attributes)["source"] for _, attributes in uploads}) == sources


def test_the_programs_own_profiler_still_works(mixed, place):
    source = MIXED.replace(
        "    if len(sys.argv)", "    jnp.ones(7).sum(), jnp.ones(7).sum()\n    if len(sys.argv)"
    )
    place.run(source, "theirs", flags=["--full"])
    seen = dispatches_seen_by_jax(place.folder / "theirs")
    assert seen["apply"] == dispatches_seen_by_jax(mixed.folder / "theirs")["apply"]
    assert place.rows("SELECT count(*) FROM events WHERE name = 'apply'") == [(seen["apply"],)]
    assert any("started jax.profiler" in w for w in place.report()["capture"]["warnings"])


def test_errors_threads_donation_and_pickling_are_as_without_the_probe(place):
    source = """
        import inspect, pickle, threading, weakref
        import jax, jax.numpy as jnp, numpy as np

        step = jax.jit(lambda x: x @ x / 64, donate_argnums=0)
        def run():
            x = jnp.ones((64, 64))
            for _ in range(50):
                x = step(x)
            sums.append(float(x.sum()))
        sums = []
        threads = [threading.Thread(target=run) for _ in range(3)]
        [t.start() for t in threads], [t.join() for t in threads]
        print(sums)

        given = jnp.ones((64, 64))
        result = weakref.ref(step(given))
        print(result() is None)
        for fails in (lambda: step("text"), given.block_until_ready, lambda: float(given),
                      lambda: np.asarray(given), lambda: jax.device_put(object())):
            try:
                fails()
            except Exception as error:
                print(type(error).__name__)
        print(pickle.loads(pickle.dumps(jax.device_put)) is jax.device_put)
        print(list(inspect.signature(jax.device_put).parameters), jax.device_put.__doc__[:20])
        print(jax.jit(jax.device_put)(np.ones(2)), jax.vmap(jax.device_put)(np.ones(2)))
    """
    plain = place.execute(PYTHON, place.write(source)).stdout
    assert plain.count("Error") == 5
    assert place.run(source, flags=["--full"]).stdout == plain
    assert place.rows(
        "SELECT count(*), count(DISTINCT tid) FROM events WHERE kind = 'op' AND name = '<lambda>'"
    ) == [(152, 4)]


def test_an_interface_that_fails_turns_off_only_its_own_feature(place):
    place.write(
        """
        import sys
        class Breaker:
            def find_spec(self, name, path, target=None):
                # The last of jax._src.api's own imports to matter have run by now.
                if name == "jax._src.pjit" and "jax._src.monitoring" in sys.modules:
                    monitoring = sys.modules["jax._src.monitoring"]
                    monitoring.register_event_duration_secs_listener = None
        sys.meta_path.insert(0, Breaker())
        """,
        "sitecustomize.py",
    )
    broken = {"PYTHONPATH": place.folder}
    done = place.run("import jax.numpy as jnp; print(float(jnp.ones(3).sum()))", env=broken)
    assert done.stdout == "3.0\n"
    kinds = {kind for (kind,) in place.rows("SELECT kind FROM events")}
    assert {"op", "api"} <= kinds and "compile" not in kinds
    (warning,) = (w for w in place.report()["capture"]["warnings"] if "JAX" in w)
    assert warning.startswith("JAX's compiles were not recorded")
    place.write("raise ImportError", "torch.py")  # which would only take time
    doctor = place.gapscope("doctor", "--python", PYTHON, env=broken).stdout
    assert "NO  JAX's compiles" in doctor and "ok  JAX's dispatches" in doctor and warning in doctor


def test_a_recording_can_begin_after_jax_has_run(place):
    if sys.executable != PYTHON:
        pytest.skip("the package is built for the Python that runs the tests")
    program = place.write("""
        import jax, jax.numpy as jnp
        import gapscope
        double = jax.jit(lambda x: 2 * x)
        x = double(jnp.ones(4))
        for count in (3, 5):
            with gapscope.record(f"{count}.db", full=True, quiet=True) as recording:
                for _ in range(count):
                    double(x)
            double(x)
            events = recording.trace.events
            kernels = events[events.kind == "kernel"]
            print((events.kind == "op").sum(), (kernels.line == 3).sum())
    """)
    assert place.execute(PYTHON, program, env={"PYTHONPATH": PACKAGES}).stdout == "3 3\n5 5\n"


def test_functions_are_seen_however_they_were_made(place):
    place.run(
        """
        import copy, jax
        x = jax.numpy.ones(4)
        def triple(x):
            return 3 * x
        first = jax.jit(triple)
        first(x)
        for make in (lambda _: jax.jit(triple), copy.copy):
            older, newer = make(first), make(first)
            make(first)  # never called, and freed at once
            for function in (newer, older, first) * 2:
                function(x)  # called
        """,
        flags=["--full"],
    )
    assert (
        events_at(place, "# called", "name", "kind = 'op' AND name = 'triple'")
        == [("triple",)] * 12
    )
