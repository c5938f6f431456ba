"""What the PyTorch workloads share."""

import argparse
from collections.abc import Callable

import torch

from draws import Floats
from timing import Framework, fail


def start_torch(options: argparse.Namespace) -> Framework:
    versions = {"torch": str(torch.__version__)}
    if options.device == "cpu":
        # As XLA does: the moments of a dead unit decay into denormals, which are slow.
        torch.set_flush_denormal(True)
        return Framework(versions, wait=lambda _: None)
    if not torch.cuda.is_available():
        fail("PyTorch finds no CUDA device; use --device cpu.")
    # Convolutions would use TF32, which is other work than the other variants do.
    torch.backends.cudnn.allow_tf32 = False
    versions["gpu"] = torch.cuda.get_device_name()
    return Framework(versions, wait=lambda _: torch.cuda.synchronize())


def with_gradient(
    function: Callable[[torch.Tensor], torch.Tensor],
) -> Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]:
    """Value and gradient, each mode in its best way: torch.func is slow unless it is compiled."""

    def value_and_gradient(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if torch.compiler.is_compiling():
            gradient, value = torch.func.grad_and_value(function)(x)
            return value, gradient
        x = x.detach().requires_grad_()
        value = function(x)
        (gradient,) = torch.autograd.grad(value, x)
        return value.detach(), gradient

    return value_and_gradient


def loaded(layer: torch.nn.Module, weight: Floats, bias: Floats) -> torch.nn.Module:
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return layer


def layer_from(weight: Floats, bias: Floats) -> torch.nn.Module:
    return loaded(torch.nn.Linear(weight.shape[1], weight.shape[0]), weight, bias)
