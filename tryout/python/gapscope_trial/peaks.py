"""The most memory that the process has had. Both marks are kept anyway, so they cost no step."""

import re
import sys
from contextlib import suppress


def ram_bytes() -> int:
    """0 if it is not known. Unlike getrusage's, this mark is not inherited through exec."""
    with suppress(OSError), open("/proc/self/status", "rb") as status:
        if found := re.search(rb"^VmHWM:\s*(\d+) kB", status.read(), re.MULTILINE):
            return 1024 * int(found[1])
    return 0


def gpu_bytes() -> int:
    """On the fullest GPU, or 0. Neither framework is made to start one."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    peaks = [0]
    with suppress(RuntimeError):
        if torch and torch.cuda.is_initialized():
            peaks += map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count()))
        if jax and jax.live_arrays():
            gpus = [device for device in jax.local_devices() if device.platform != "cpu"]
            peaks += [(gpu.memory_stats() or {}).get("peak_bytes_in_use", 0) for gpu in gpus]
    return max(peaks)
