"""Importing TensorFlow takes seconds, so two programs show all that is live."""

import json
import textwrap

import pytest

from other_frameworks import (
    PYTHON_SPLIT,
    TENSORFLOW_PYTHON,
    assert_split_is_found,
    needs_tensorflow,
)
from product import BUILD, fewest_steps, share, top_line
from tour import Tour


def run(stored, source, *flags):
    return stored.run(source, flags=flags, interpreter=[TENSORFLOW_PYTHON])


@pytest.mark.parametrize("decorator", ["", "@tf.function"])
def test_a_known_split_is_found(stored, decorator):
    definition = f"""
        import tensorflow as tf
        a = tf.random.normal((640, 640))
        {decorator}
        def cube(x):
            return x @ x @ x
        def multiply():
            return cube(a)
        """
    output = run(stored, textwrap.dedent(definition) + PYTHON_SPLIT).stdout
    report = stored.report()
    assert_split_is_found(report, output)
    assert fewest_steps(60) <= report["steps"]["count"] <= 62
    assert top_line(report, "compute") == stored.line_with("cube(a)" if decorator else "x @ x")


def test_a_step_of_keras_is_a_batch_and_is_compiled_already(stored):
    source = """
        import numpy, tensorflow as tf
        x = numpy.ones((400, 4), "float32")
        model = tf.keras.Sequential([tf.keras.layers.Dense(4)])
        model.compile("sgd", "mse")
        model.fit(x, x, epochs=2, batch_size=4, verbose=0)
        """
    run(stored, source, "--full")
    report = stored.report()
    assert fewest_steps(200) <= report["steps"]["count"] <= 199
    assert (report["what_if"]["fully_compiled"] or {"saving": 0})["saving"] < 0.1


def test_xla_compiling_for_each_shape_is_found(stored):
    source = """
        import tensorflow as tf
        @tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None])])
        def squash(x):
            return tf.tanh(x)
        for size in range(1, 31):
            squash(tf.ones(size))  # new
        """
    run(stored, source)
    first = stored.report()["findings"][0]
    assert (first["kind"], first["line"]) == ("recompiles", stored.line_with("# new"))


def test_a_callback_that_sleeps_inside_a_graph_is_a_wait_at_its_line(stored):
    source = """
        import time
        import tensorflow as tf

        def nap(x):
            time.sleep(0.06)
            return x

        @tf.function
        def train(x):
            return tf.py_function(nap, [x @ x], tf.float32)

        for _ in range(25):
            train(tf.ones((400, 400)))
        """
    run(stored, source)
    report = stored.report()
    assert top_line(report, "wait") == stored.line_with("time.sleep")
    assert report["ledger"]["wait"] / report["steps"]["count"] == pytest.approx(60e6, rel=0.25)


def test_retracing_and_a_slow_pipeline_are_found(stored):
    source = """
        import time
        import tensorflow as tf

        def slow_rows():
            while True:
                time.sleep(0.02)
                yield [1.0, 2.0]

        signature = tf.TensorSpec((2,), tf.float32)
        dataset = tf.data.Dataset.from_generator(slow_rows, output_signature=signature)
        options = tf.data.Options()
        options.experimental_optimization.inject_prefetch = False
        rows = iter(dataset.with_options(options))

        @tf.function
        def train(row, rate):
            return tf.reduce_sum(tf.tanh(row) * rate)

        @tf.function
        def fetch():
            return next(rows)

        for step in range(30):
            row = next(rows) + fetch()
            train(row, 1 / (step + 1))
        """
    run(stored, source)
    report = stored.report()
    findings = {finding["kind"]: finding for finding in report["findings"]}
    assert findings["recompiles"]["line"] == stored.line_with("train(row, 1")
    assert "argument rate" in " ".join(findings["recompiles"]["evidence"])
    assert "as tensors" in findings["recompiles"]["advice"]
    assert "prefetch" in findings["data_loading"]["advice"]
    # Both the eager wait and the one inside the graph; one alone would be 20 ms a step.
    assert report["ledger"]["user_code"] / report["steps"]["count"] > 30e6
    assert share(report, "compute") < 0.05


PROGRAM = """
    import ctypes, sys, traceback
    import tensorflow as tf

    weights = tf.Variable(tf.ones((8, 4)))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.matmul(tf.ones((2, 8)), weights))
    print(tape.gradient(loss, weights).numpy().sum())

    @tf.function
    def scale(x, factor=1, parts=()):
        return x * factor

    scale(tf.ones(3))
    scale(tf.ones(3))
    scale(tf.ones(4))
    scale(tf.ones(4), 2)
    scale(tf.ones(4), 2, {"a": tf.ones(1)})
    scale(tf.ones(4), 2, {"a": tf.ones(1, tf.int32)})
    for _ in range(2):
        tf.function(lambda x: x + 1)(tf.ones(1))

    @tf.function
    def broken(x):
        return tf.matmul(x, tf.ones((5, 5)))

    for call in (broken, broken.python_function):
        try:
            call(tf.ones((2, 2)))
        except (ValueError, tf.errors.InvalidArgumentError) as error:
            print(type(error).__name__, "gapscope>" in traceback.format_exc())

    ctypes.CDLL(sys.argv[1]).cudaDeviceSynchronize()
    with tf.profiler.experimental.Profile("logs"):
        tf.ones((64, 64)) * 2
"""


@pytest.fixture(scope="module")
def preloaded(new_shared_place):
    place, stand_ins = new_shared_place(), BUILD / "tests/cuda"
    env = {"GAPSCOPE_FULL": 1, "GAPSCOPE_CUPTI": stand_ins / "cupti/libcupti.so.13"}
    command = TENSORFLOW_PYTHON, place.write(PROGRAM), stand_ins / "driver/libcuda.so.1"
    place.output = place.preloaded(*command, env=env).stdout
    return place


@pytest.mark.slow
@needs_tensorflow
def test_operators_and_traces_are_recorded_with_no_launcher(preloaded):
    assert preloaded.output.splitlines() == [
        "64.0",
        "ValueError False",
        "InvalidArgumentError False",
    ]

    products = preloaded.rows(
        "SELECT line, shapes, dtypes, output_shapes FROM event_details"
        " WHERE name = 'MatMul' ORDER BY start_ns"
    )
    forward = (preloaded.line_with("loss = "), "[[2,8],[8,4]]", '["float32","float32"]', "[[2,4]]")
    assert products[0] == forward
    assert {line for line, *_ in products[1:]} == {preloaded.line_with("tape.gradient")}
    calls = "SELECT count(*) FROM event_details WHERE name = 'scale' AND role = 'compiled_call'"
    assert preloaded.rows(calls) == [(6,)]

    def reasons(name):
        rows = preloaded.rows(
            f"SELECT attributes FROM event_details WHERE name = 'tracing {name}' ORDER BY start_ns"
        )
        return [json.loads(attributes).get("reason") for (attributes,) in rows]

    assert reasons("scale") == [
        None,
        "argument x: float32[3] became float32[4]",
        "argument factor: the Python value 1 became the Python value 2",
        "argument parts: a tuple of 0 became a dict of 1",
        "argument parts['a']: float32[1] became int32[1]",
    ]
    assert reasons("<lambda>") == [
        None,
        "tf.function was applied to it again, which starts with no traces",
    ]
    assert not [text for text in preloaded.report()["capture"]["warnings"] if "Error" in text]


@pytest.mark.slow
@needs_tensorflow
def test_tf_profiler_is_handed_the_stand_ins_cupti_and_its_log_folder_is_read(preloaded):
    assert any("started its own profiler" in w for w in preloaded.report()["capture"]["warnings"])
    assert preloaded.report("logs")["capture"]["source"] == "xplane"


SET_UP = """
    import numpy, tensorflow as tf
    a = tf.random.normal((1024, 1024))
    cube = tf.function(lambda x: x @ x @ x)
    squash = tf.function(tf.tanh, jit_compile=True, input_signature=[tf.TensorSpec([None])])

    def nap(x):
        time.sleep(0.1)  # in a callback
        return x
    call_back = tf.function(lambda x: tf.py_function(nap, [x], tf.float32))

    def slow_rows():
        while True:
            time.sleep(0.1)  # in a generator
            yield [1.0, 2.0]
    signature = tf.TensorSpec((2,), tf.float32)
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    dataset = tf.data.Dataset.from_generator(slow_rows, output_signature=signature)
    rows = iter(dataset.with_options(options))
    fetch = tf.function(lambda: next(rows))

    model = tf.keras.Sequential([tf.keras.layers.Dense(4)])
    model.compile("sgd", "mse")
    data = numpy.ones((40, 4), "float32")
    model.fit(data, data, epochs=2, batch_size=4, verbose=0)
    cube(a), call_back(a), fetch(), squash(tf.ones(1))
"""
STOPS = """
    for _ in range(12): a @ a  # eager
    for _ in range(6): cube(a)  # graph
    for _ in range(5): call_back(a)
    for _ in range(4): next(rows)  # eager row
    for _ in range(4): fetch()
    for size in range(2, 12): squash(tf.ones(size))  # new shape
"""


@pytest.fixture(scope="module")
def tour(new_shared_place):
    options = {"interpreter": [TENSORFLOW_PYTHON], "flags": ["--full"]}
    return Tour(new_shared_place(), SET_UP, STOPS, **options)


@pytest.mark.slow
@needs_tensorflow
class TestTour:
    @pytest.mark.parametrize(
        ("text", "category"),
        [
            ("a @ a  # eager", "compute"),
            ("# graph", "compute"),
            ("# in a callback", "wait"),
            ("# eager row", "user_code"),
            ("# new shape", "compile"),
        ],
    )
    def test_each_category_is_seen_at_its_line(self, tour, text, category):
        # Load adds waits, and gaps in which no thread of the pools is seen.
        others = set(tour.report["ledger"]) - {category, "wait", "unattributed"}
        assert tour.share_at(text, category) > tour.share_at(text, *others)

    def test_a_graphs_wait_for_a_row_is_charged_to_the_generators_line(self, tour):
        assert tour.ledger_at("# in a generator")["user_code"] > 4 * 0.1e9 / 2

    def test_each_batch_of_keras_is_marked(self, tour):
        batches = "SELECT count(*) FROM event_details WHERE role = 'optimizer_step'"
        assert tour.place.rows(batches) == [(20,)]
