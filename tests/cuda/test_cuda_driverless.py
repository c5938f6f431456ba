"""NVIDIA's real libraries, on a machine with no GPU."""

import os
import sys
import sysconfig
from pathlib import Path

import pytest

from cuda_support import OLD_DRIVER, WORKLOAD, record

PACKAGES = Path(sysconfig.get_path("purelib"))
LIBRARIES = [
    *PACKAGES.glob("nvidia/*/lib/libcupti.so.1?"),
    *Path("/usr/local/cuda").glob("lib/libcupti.so.1?"),
    *Path("/usr/local/cuda").glob("extras/CUPTI/lib64/libcupti.so.1?"),
]

pytestmark = pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")


@pytest.mark.parametrize("library", LIBRARIES, ids=str)
def test_a_real_libcupti_is_never_called_without_a_driver(tmp_path, library):
    script = (
        f"import ctypes; ctypes.CDLL('{library}'); print(ctypes.CDLL(None).InitializeInjection())"
    )
    trace = record(tmp_path, [sys.executable, "-c", script], GAPSCOPE_CUPTI=None)
    assert (trace.process.returncode, trace.process.stdout) == (0, "1\n")
    assert "no CUDA driver is loaded" in trace.warnings


@pytest.mark.parametrize("library", LIBRARIES, ids=str)
def test_a_real_libcupti_with_a_driver_that_it_cannot_use(tmp_path, library):
    trace = record(tmp_path, [WORKLOAD], GAPSCOPE_CUPTI=library, LD_LIBRARY_PATH=OLD_DRIVER.parent)
    assert (trace.process.returncode, trace.process.stdout) == (7, "sum 190\n")
    is_13 = library.suffix == ".13"
    assert ("driver does not support" if is_13 else "failed with error 15") in trace.warnings


@pytest.mark.slow
def test_a_cuda_build_of_pytorch(tmp_path):
    if not (PACKAGES / "torch/lib/libtorch_cuda.so").exists():
        pytest.skip("no CUDA build of PyTorch is installed")
    script = tmp_path / "train.py"
    script.write_text(
        "import torch\n"
        "torch.cuda.nvtx.range_push('forward')\n"
        "total = torch.ones(8).sum().item()\n"
        "torch.cuda.nvtx.range_pop()\n"
        "with torch.profiler.profile() as profile:\n"
        "    torch.ones(8).tanh()\n"
        "print(torch.cuda.is_available(), total, 'aten::tanh' in str(profile.key_averages()))\n"
    )
    trace = record(tmp_path, [sys.executable, script], GAPSCOPE_CUPTI=None, GAPSCOPE_FULL=1)
    assert (trace.process.returncode, trace.process.stdout) == (0, "False 8.0 True\n")
    assert trace.rows(
        "SELECT DISTINCT name, line FROM events WHERE name IN ('forward', 'aten::sum') ORDER BY 2"
    ) == [("forward", 2), ("aten::sum", 3)]
    assert "this machine has no NVIDIA GPU" in trace.warnings
