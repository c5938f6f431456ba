"""Memory of real PyTorch programs. A GPU's allocator is a stand-in that makes the same reports."""

import gzip
import json
import os
import signal
from pathlib import Path

import pytest

from product import PYTHON

pytestmark = pytest.mark.slow

MIB = 1 << 20

LOOP = """
import os, signal, sys, time, torch
model = torch.nn.Linear(64, 64)
cache, kept, total = {}, [], 0
buffer = torch.empty(400, 1 << 16)
for step in range(400):
    loss = model(torch.ones(8, 64)).sum()
    loss.backward()
    buffer[step] = 1
    cache[step % 50] = torch.ones(1 << 17)
    time.sleep(0.001)
    if step == 150:
        torch.empty(200_000_000)
    if sys.argv[1] == "leak":
        kept.append(torch.ones(1 << 18))
        total += loss
if sys.argv[1] == "leak":
    os.kill(os.getpid(), signal.SIGKILL)
try:
    torch.empty(1 << 50)
except RuntimeError:
    frozen = torch.nn.Sequential(model).eval().requires_grad_(False)
    outputs = [frozen(torch.ones(1 << 14, 64)) for _ in range(20)]
"""


def test_a_brief_peak_is_named_and_neither_a_cache_nor_a_filling_buffer_is_a_leak(place):
    place.run(LOOP, "sound")
    report = place.report()
    (cpu,) = report["memory"]
    top = cpu["at_peak"][0]
    assert (top["line"], top["bytes"]) == (place.line_with("200_000_000"), 800_000_000)
    others = 400 * 4 * (1 << 16) + 50 * 4 * (1 << 17)
    assert cpu["peak_bytes"] == pytest.approx(800_000_000 + others, abs=50_000)
    assert (cpu["growth"], cpu["growth_is_known"]) == ([], True)
    assert (cpu["survived_failures"], report["out_of_memory"]) == (1, None)
    assert place.rows("SELECT use FROM memory_owners WHERE use LIKE 'eval%'") == []
    assert cpu["findings"] == report["process_memory"][0]["findings"] == []
    assert place.rows("SELECT max(most_bytes) FROM memory WHERE device = 'cpu'") == [
        (cpu["peak_bytes"],)
    ]
    assert place.rows("SELECT max(bytes) FROM memory_at_peak") == [(800_000_000,)]


def test_a_leak_is_named_after_a_kill_that_is_not_taken_for_lack_of_memory(place):
    place.run(LOOP, "leak", code=-signal.SIGKILL)
    report = place.report()
    (growth,) = (each for each in report["memory"][0]["growth"] if not each["outside_tensors"])
    assert growth["line"] == place.line_with("kept.append")
    assert growth["bytes_per_step"] == pytest.approx(MIB, rel=0.15)
    assert report["out_of_memory"] is None
    (finding,) = report["process_memory"][0]["findings"]
    assert (finding["kind"], finding["line"]) == ("kept_graph", place.line_with("backward"))


MODELS = """
import json, sys, torch
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())
    def forward(self, x):
        return x + self.inner(x)

def train():
    if sys.argv[1] == "resnet":
        model, x = nn.Sequential(*[Block() for _ in range(6)]), torch.randn(8, 32, 32, 32)
    else:
        layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
        model, x = nn.TransformerEncoder(layer, 2), torch.randn(16, 64, 128)
        del layer
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    return sum(each.nbytes for each in model.parameters()), sum(b.nbytes for b in model.buffers())

with torch.profiler.profile(profile_memory=True) as profile:
    sizes = train()
profile.export_chrome_trace("theirs.json")
events = json.load(open("theirs.json"))["traceEvents"]
peak = max(each["args"]["Total Allocated"] for each in events if each.get("name") == "[memory]")
print(json.dumps([peak, *sizes]))
"""


@pytest.mark.parametrize(
    ("kind", "line", "module"),
    [("resnet", "return x +", ".*.inner.0"), ("transformer", "backward", ".linear1")],
)
def test_the_peak_is_that_of_pytorchs_profiler_and_is_divided_by_use(place, kind, line, module):
    peak, parameters, buffers = json.loads(place.run(MODELS, kind).stdout)
    (cpu,) = place.report()["memory"]
    assert cpu["peak_bytes"] == pytest.approx(peak, rel=0.02)
    assert cpu["by_use"]["parameters"] == pytest.approx(parameters + buffers, rel=0.1)
    assert max(cpu["by_use"], key=cpu["by_use"].get) == "activations"
    assert cpu["at_peak"][0]["line"] == place.line_with(line)
    assert any(name.endswith(module) for name in cpu["by_module"])


def test_a_refused_request_opens_the_report_and_reaches_the_program_unchanged(place):
    program = """
    import torch
    held = torch.ones(1 << 22)
    try: torch.ones(1 << 25, 1) + torch.ones(1 << 20)
    finally: checkpoint = [torch.ones(1) for _ in range(500)]
    """
    errors = place.run(program, code=1).stderr
    assert "DefaultCPUAllocator: can't allocate memory" in errors
    assert "\nOut of memory on the CPU: a request for 141 TB at program.py:3 was refused" in errors
    failure = place.report()["out_of_memory"]
    assert (failure["cause"], failure["line"], failure["request_bytes"]) == ("request", 3, 1 << 47)
    assert [(each["line"], each["bytes"]) for each in failure["held"]] == [
        (3, 132 * MIB),
        (2, 16 * MIB),
    ]


def test_numpys_memory_error_is_named_too(place):
    place.run("import jax, numpy\nnumpy.ones((1 << 24, 1 << 20))\n", code=1)
    failure = place.report()["out_of_memory"]
    assert (failure["cause"], failure["line"], failure["request_bytes"]) == ("request", 2, 1 << 47)


@pytest.fixture
def small_cgroup():
    """Inside our own, so that it can only take less."""
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controller: path.lstrip("/") for _, controller, path in rows}
    controller = "memory" if "memory" in own else ""
    folder = Path("/sys/fs/cgroup", controller, own.get(controller, ""), f"gapscope-{os.getpid()}")
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("no cgroup can be made here")
    try:
        limit = folder / ("memory.limit_in_bytes" if controller else "memory.max")
        if not limit.exists() or len(Path("/proc/swaps").read_text().splitlines()) > 1:
            pytest.skip("a cgroup here has no limit on memory, or would swap")
        limit.write_text(str(800 * MIB))
        yield folder
    finally:
        folder.rmdir()


def test_a_program_that_the_kernel_kills_gets_its_cause_and_line(place, small_cgroup):
    program = """
    import time, torch
    kept = []
    for _ in range(400):
        kept.append(torch.ones(1 << 20))
        time.sleep(0.002)
    """
    inside = "sh", "-c", f'echo $$ > {small_cgroup}/cgroup.procs && exec "$@"', "sh", PYTHON
    place.run(program, interpreter=inside, code=-signal.SIGKILL)
    failure = place.report()["out_of_memory"]
    assert (failure["kind"], failure["is_certain"]) == ("killed", True)
    assert (failure["cause"], failure["line"]) == ("growth", place.line_with("kept.append"))
    assert (failure["limit_of"], failure["limit_bytes"]) == ("container", 800 * MIB)


STAND_IN = """
#include <cstddef>
#include <cstdint>
namespace c10 {
struct Device { int8_t type, index; };
void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device);
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device);
}
extern "C" void report(void* block, int64_t size, size_t total, size_t reserved) {
  c10::reportMemoryUsageToProfiler(block, size, total, reserved, {1, 0});
}
extern "C" void refuse(int64_t size, size_t total, size_t reserved) {
  c10::reportOutOfMemoryToProfiler(size, total, reserved, {1, 0});
}
"""

REPLAY = """
import ctypes, json
allocator = ctypes.CDLL("./libc10_stand_in.so")
import torch
with torch.profiler.profile(profile_memory=True) as profile:
    for event in json.load(open("events.json")):
        numbers = map(ctypes.c_int64, event)
        (allocator.report if len(event) == 4 else allocator.refuse)(*numbers)
profile.export_chrome_trace("theirs.json")
print(open("theirs.json").read().count('"[memory]"'))
raise SystemExit(1)
"""


def replayed(place, events):
    """The report, and how many events PyTorch's own profiler still got."""
    ask = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    folder = place.execute(PYTHON, "-c", ask).stdout.strip() + "/lib"
    # Bound at once, as some builds are, so that its slots are read-only.
    linking = f"-L{folder}", f"-Wl,-rpath,{folder},-z,now,-z,relro", "-lc10"
    source = place.write(STAND_IN, "stand_in.cpp")
    place.execute("g++", "-shared", "-fPIC", source, *linking, "-o", "libc10_stand_in.so")
    place.write(json.dumps(events), "events.json")
    forwarded = int(place.run(REPLAY, code=1).stdout)
    return place.report(), forwarded


def test_a_gpus_allocator_gives_the_peak_the_reserve_and_the_failure(place):
    events = [
        [512, 60 * MIB, 60 * MIB, 64 * MIB],
        [1024, 30 * MIB, 90 * MIB, 128 * MIB],
        [512, -60 * MIB, 30 * MIB, 128 * MIB],
        [70 * MIB, 30 * MIB, 128 * MIB],
    ]
    report, forwarded = replayed(place, events)
    gpu = report["memory"][0]
    assert (gpu["device"], gpu["peak_bytes"], gpu["reserved_bytes"]) == (
        "cuda:0",
        90 * MIB,
        128 * MIB,
    )
    assert [(each["line"], each["bytes"]) for each in gpu["at_peak"]] == [(7, 90 * MIB)]
    failure = report["out_of_memory"]
    assert (failure["device"], failure["cause"]) == ("cuda:0", "fragmentation")
    assert (failure["request_bytes"], failure["held_bytes"]) == (70 * MIB, 30 * MIB)
    assert forwarded == 3


@pytest.mark.skipif("GAPSCOPE_TEST_TRACES" not in os.environ, reason="needs real GPU recordings")
def test_a_real_gpus_reports_give_its_peak(place):
    path = Path(os.environ["GAPSCOPE_TEST_TRACES"], "fixes/rtx5080_eager.json.gz")
    found = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    keys = "Addr", "Bytes", "Total Allocated", "Total Reserved"
    events = [
        [each["args"][key] for key in keys]
        for each in sorted(found, key=lambda each: each.get("ts", 0))
        if each.get("name") == "[memory]" and each["args"]["Device Type"] == 1
    ]
    gpu = replayed(place, events)[0]["memory"][0]
    peak = max(event[2] for event in events)
    assert gpu["peak_bytes"] == peak
    older = events[0][2] - events[0][1]
    named = sum(each["bytes"] for each in gpu["at_peak"] if each["line"])
    assert named >= 0.9 * (peak - older)


def test_a_frozen_model_in_training_mode_keeps_no_graph(place):
    place.run(
        """
        import torch
        model = torch.nn.Sequential(torch.nn.Linear(64, 1024)).requires_grad_(False)
        kept = [model(torch.ones(256, 64)) for _ in range(200)]
        """
    )
    (cpu,) = place.report()["memory"]
    assert cpu["at_peak"][0]["use"] == "temporaries"
    assert "evaluation_with_gradients" not in [finding["kind"] for finding in cpu["findings"]]
