"""Fit a curve with a 1-128-128-LayerNorm-1 network and Adam, in TensorFlow."""

import numpy as np
import tensorflow as tf

from mlp_problem import LEARNING_RATE, WIDTH, initial_layers, parse_options, points
from timing import Framework, fail, measure

options = parse_options(__doc__, ["tensorflow-eager", "tensorflow-function"])
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
# A GPU would multiply in TF32, which is other work than the other variants do.
tf.config.experimental.enable_tensor_float_32_execution(False)
if options.device == "cpu":
    tf.config.set_visible_devices([], "GPU")
elif not tf.config.list_physical_devices("GPU"):
    fail("TensorFlow finds no CUDA device; install tensorflow[and-cuda] or use --device cpu.")

x, y = (tf.constant(column) for column in points(options.batch))
norm = (np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32))
layers = [[tf.Variable(part) for part in layer] for layer in [*initial_layers(), norm]]
parameters = [part for layer in layers for part in layer]
means, squares = ([tf.Variable(tf.zeros_like(p)) for p in parameters] for _ in range(2))
steps = tf.Variable(0.0)


def dense(layer: list[tf.Variable], inputs: tf.Tensor) -> tf.Tensor:
    weight, bias = layer
    return tf.nn.bias_add(tf.matmul(inputs, weight, transpose_b=True), bias)


def compute_loss() -> tf.Tensor:
    first, second, last, (scale, shift) = layers
    hidden = tf.nn.relu(dense(first, x))
    hidden = tf.nn.relu(dense(second, hidden))
    centred = hidden - tf.reduce_mean(hidden, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    prediction = dense(last, centred * tf.math.rsqrt(variance + 1e-5) * scale + shift)
    return tf.reduce_mean(tf.square(prediction - y))


def train() -> tf.Tensor:
    with tf.GradientTape() as tape:
        loss = compute_loss()
    gradients = tape.gradient(loss, parameters)
    # Keras's Adam adds its epsilon before correcting the bias, and so would give other losses.
    count = steps.assign_add(1.0)
    size, correction = LEARNING_RATE / (1 - 0.9**count), 1 / (1 - 0.999**count)
    for at, gradient in enumerate(gradients):
        mean = means[at].assign(0.9 * means[at] + 0.1 * gradient)
        square = squares[at].assign(0.999 * squares[at] + 0.001 * tf.square(gradient))
        parameters[at].assign_sub(size * mean / (tf.sqrt(square * correction) + 1e-8))
    return loss


step = tf.function(train) if options.variant == "tensorflow-function" else train
# Calls return once a CPU has finished them.
wait = tf.test.experimental.sync_devices if options.device == "cuda" else lambda: None
framework = Framework({"tensorflow": tf.__version__}, wait=lambda _loss: wait())
measure(options, framework, step, values_of=lambda loss: [loss])
