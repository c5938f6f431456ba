"""What the PyTorch workloads share."""

import argparse
import sys

import torch

from draws import Floats
from timing import Framework


def start_torch(options: argparse.Namespace) -> Framework:
    versions = {"torch": str(torch.__version__)}
    if options.device == "cpu":
        return Framework(versions, wait=lambda _: None)
    if not torch.cuda.is_available():
        print("PyTorch finds no CUDA device; use --device cpu.", file=sys.stderr)
        sys.exit(2)
    # Convolutions would use TF32, which is other work than the other variants do.
    torch.backends.cudnn.allow_tf32 = False
    versions["gpu"] = torch.cuda.get_device_name()
    return Framework(versions, wait=lambda _: torch.cuda.synchronize())


def layer_from(weight: Floats, bias: Floats) -> torch.nn.Linear:
    layer = torch.nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return layer
