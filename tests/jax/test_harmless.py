"""What a program may do behind the JAX probe's back."""

import json

import pytest

pytestmark = pytest.mark.slow


def test_arrays_may_be_deleted_while_they_are_watched(place):
    source = """
        import jax, jax.numpy as jnp, numpy as np
        square, x = jax.jit(lambda a: a @ a / 300), jnp.ones((300, 300))
        for _ in range(20):
            gone = square(x)
            gone.delete()
            square(x)
        for read in (gone.block_until_ready, gone.tolist, lambda: np.asarray(gone),
                     lambda: square(gone), lambda: jax.device_put(gone).sum()):
            busy = square(x)
            try:
                read()
            except Exception as error:
                print("deleted" in str(error))
    """
    assert place.run(source, flags=["--full"]).stdout == "True\n" * 5


def test_errors_of_signal_handlers_reach_the_program_and_turn_nothing_off(place):
    source = """
        import functools, signal, sys
        import jax, jax.numpy as jnp, numpy as np

        class Timeout(Exception):
            pass
        def plain(*_):
            del _
            raise Timeout
        def one_shot(number, frame):
            signal.signal(number, signal.SIG_IGN)
            raise Timeout

        def interrupt(name, work, handler):
            # The signal comes just as our function of that name begins.
            sent = []
            def on_call(frame, event, _):
                code = frame.f_code
                if code.co_name == name and code.co_filename.startswith("<gapscope>"):
                    sent.append(name)
                    signal.raise_signal(signal.SIGALRM)
            signal.signal(signal.SIGALRM, handler)
            sys.settrace(on_call)
            try:
                while not sent:
                    work()
                print(name, "lost")
            except Timeout:
                print(name)

        x = jnp.ones(3)
        double = jax.jit(lambda v: v * 2)
        compile_anew = lambda: jax.jit(lambda v: v + 1)(x)
        class Rows(np.ndarray):
            pass
        interrupt("_record_phase", compile_anew, plain)
        interrupt("explain", compile_anew, one_shot)
        interrupt("_pass_estimate_ns", compile_anew, functools.partial(plain))
        interrupt("_describe", compile_anew, one_shot)
        interrupt("_classify", lambda: double(np.ones(3).view(Rows)), plain)
        for name in ("_obstacle", "close", "_without_tensorflow"):
            interrupt(name, lambda: double(x).block_until_ready(), plain)
        double(np.ones(5).view(Rows)).block_until_ready()  # afterwards
    """
    printed = place.run(source, flags=["--full"]).stdout.split()
    assert len(printed) == 8 and "lost" not in printed
    assert not [w for w in place.report()["capture"]["warnings"] if "JAX" in w or "XLA" in w]
    line = place.line_with("# afterwards")
    events = place.rows(f"SELECT name, bytes, attributes FROM event_details WHERE line = {line}")
    by_name = {name: (size, json.loads(attributes or "{}")) for name, size, attributes in events}
    assert by_name["NumPy argument"][0] == 40
    assert by_name["compile <lambda>"][1]["reason"] == "argument v: f32[3] became f32[5]"
