"""What the censuses of JAX's memory find. When they are taken is in census_pace_test.cpp."""

import pytest

pytestmark = pytest.mark.slow

MIB = 1 << 20


def memory_of(report, device="cpu"):
    assert not [w for w in report["capture"]["warnings"] if "memory" in w or "temporaries" in w]
    (entry,) = (m for m in report["memory"] if (m["framework"], m["device"]) == ("jax", device))
    return entry


def mebibytes_at_peak(place, entry):
    """By the comment on each line."""
    lines = (place.folder / "program.py").read_text().splitlines()
    return {
        lines[share["line"] - 1].partition("# ")[2] if share["line"] else None: size
        for share in entry["at_peak"]
        if (size := round(share["bytes"] / MIB))
    }


def test_a_leak_and_a_brief_peak_are_named_after_a_kill(place):
    source = """
        import os, time
        import jax, jax.numpy as jnp

        @jax.jit
        def step(x):
            return x + 1

        @jax.jit
        def middle(x):
            return jnp.sort(jnp.outer(x, x[:16]), axis=1)[0, 8]

        x, kept = jnp.ones(1 << 18), []
        print(middle.lower(x).compile().memory_analysis().temp_size_in_bytes, flush=True)
        for i in range(100):
            x = step(x)  # steady
            kept.append(x * 2)  # leak
            x.block_until_ready()
            time.sleep(0.004)
        middle(x)  # sorted
        os.kill(os.getpid(), 9)
    """
    temporary_bytes = int(place.run(source, code=-9).stdout)
    entry = memory_of(place.report())
    assert mebibytes_at_peak(place, entry) == {
        "sorted": round(temporary_bytes / MIB),
        "leak": 100,
        "steady": 1,
    }
    assert entry["by_use"]["temporaries"] == entry["by_module"]["middle"] == temporary_bytes
    assert not entry["peak_is_exact"]
    if entry["growth_is_known"]:  # a busy machine may have left too few censuses
        lines = [growth["line"] for growth in entry["growth"] if not growth["outside_tensors"]]
        assert lines == [place.line_with("# leak")]


def test_each_buffer_counts_once_and_a_refusal_has_the_line_of_its_request(place):
    source = """
        import gc, os, weakref
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
        import jax, jax.numpy as jnp, numpy as np
        from jax.sharding import Mesh, NamedSharding, PartitionSpec

        gc.disable()
        n, mesh = 1 << 18, Mesh(jax.devices(), "i")
        pair = jax.jit(lambda x: (x + 1, x + 2))
        in_place = jax.jit(lambda x: x + 1, donate_argnums=0)
        given = jnp.ones(3 * n)
        updated = in_place(given)  # updated
        twins = pair(updated)  # twins
        jax.device_get(twins)
        alias = jax.device_put(updated, jax.devices()[0])
        pieces = [jax.device_put(np.ones(n, np.float32), d) for d in jax.devices()]  # pieces
        whole = jax.make_array_from_single_device_arrays(
            (2 * n,), NamedSharding(mesh, PartitionSpec("i")), pieces)
        deleted = jnp.ones(5 * n)
        deleted.delete()
        data = np.ones(4 * n, np.float32)
        split = jax.device_put(data, NamedSharding(mesh, PartitionSpec("i")))  # split
        copies = jax.device_put(data, NamedSharding(mesh, PartitionSpec()))  # copies
        shards = split.addressable_shards, copies.addressable_shards
        jax.block_until_ready([alias, split, copies])
        brief = jnp.ones(64 * n)  # brief
        gone = weakref.ref(brief)
        brief[0]  # compiles
        del brief
        print(gone())
        huge = jnp.ones(1 << 44)  # request
        huge.block_until_ready()
    """
    assert place.run(source, code=1).stdout == "None\n"
    report = place.report()
    held = {"updated": 3, "twins": 6, "pieces": 2, "split": 4, "copies": 8}
    assert mebibytes_at_peak(place, memory_of(report)) == held | {"brief": 64}
    failure = report["out_of_memory"]
    assert (failure["device"], failure["request_bytes"]) == ("cpu", 4 << 44)
    assert failure["failed_at"]["line"] == place.line_with("# request")
    assert round(failure["held_bytes"] / MIB) == sum(held.values())


def test_a_gpu_has_its_own_figures_and_a_crowd_of_arrays_hides_no_peak(place):
    source = """
        import jax, jax.numpy as jnp
        from jax._src import xla_bridge

        one = jnp.ones(1)
        many = jax.jit(lambda x: [x + i for i in range(100)])
        crowd = [many(one) for _ in range(300)]
        jnp.ones(1 << 24)  # brief

        class StandIn:
            platform, platform_version, id, local_hardware_id = "gpu", "cuda 13", 5, 1
            client = property(lambda self: self)
            live_arrays = list
            def local_devices(self):
                return [self]
            def memory_stats(self):
                return {"bytes_in_use": 5 << 30, "pool_bytes": 6 << 30, "bytes_limit": 7 << 30}

        xla_bridge._backends["cuda"] = StandIn()
        message = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2.50GiB."
        raise jax.errors.JaxRuntimeError(message)  # refused
    """
    place.run(source, code=1)
    report = place.report()
    assert mebibytes_at_peak(place, memory_of(report)) == {"brief": 64}
    gpu = memory_of(report, "cuda:1")
    assert [gpu[f"{name}_bytes"] >> 30 for name in ("peak", "reserved", "limit")] == [5, 6, 7]
    failure = report["out_of_memory"]
    assert (failure["device"], failure["request_bytes"]) == ("cuda:1", 5 << 29)
    assert failure["failed_at"]["line"] == place.line_with("# refused")
