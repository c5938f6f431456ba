"""What a PyTorch recording says of the program: settings, options, parameters and padding.

One program serves most tests. Each of its cases runs in a forked child, which starts with nothing
seen, as the first batches and steps are those that are certain to be looked at.
"""

import json

import pytest

from product import PYTHON

pytestmark = pytest.mark.slow

PRELUDE = """
import collections, json, os, sys, traceback, warnings, torch
from torch import nn
from torch.utils import data

torch.optim.SGD([torch.zeros(1)], 0.1)  # for its imports, which take a second
warnings.simplefilter("always")

def case(function):
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        torch.manual_seed(0)
        try:
            print(json.dumps([function.__name__, os.getpid(), function()]), flush=True)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0

class Takes(nn.Module):
    def forward(self, *arguments, **keywords):
        return None

def real(*lengths):
    return torch.arange(10) < torch.tensor(lengths)[:, None]

MASK, TOKENS = real(2, 6, 4, 4), torch.zeros(4, 10, 3)
"""

CASES = """
@case
def defaults():
    model = nn.Linear(4, 4)
    for _ in range(100):
        model(torch.ones(4))

@case
def switches():
    torch.autograd.set_detect_anomaly(True)
    torch.use_deterministic_algorithms(True)
    torch.set_float32_matmul_precision("medium")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(2)
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    with torch.inference_mode():  # outermost
        Takes()()

@case
def parts_of_steps():
    torch.backends.cuda.matmul.allow_tf32 = True
    model, loss_of = nn.Linear(4, 4), nn.MSELoss()
    for _ in range(5):
        with torch.autocast("cpu", torch.bfloat16):
            with torch.autocast("cpu", enabled=False):
                x = torch.ones(4)
            y = model(x)
        loss = loss_of(y.float(), x)
        with torch.autograd.detect_anomaly():
            loss.backward()
    with torch.no_grad():
        for _ in range(50):
            model(x)

@case
def switched_back():
    class Frozen(nn.Sequential):
        @torch.no_grad()
        def forward(self, x):
            return self[0](x)

    with torch.autograd.set_detect_anomaly(mode=True):
        model = Frozen(nn.Linear(4, 4))
    for step in range(100):
        torch.backends.cudnn.benchmark = step % 2 == 0
        model(torch.ones(4))  # decorated

@case
def no_module():
    x = torch.ones(4)
    with torch.no_grad():  # around operators
        for _ in range(1000):
            x = x + 1

def train(model, *optimizers):
    for _ in range(5):
        model(torch.ones(4)).sum().backward()
        for optimizer in optimizers:
            optimizer.step()
    return [each.tolist() for each in model.parameters()]

class Tuned(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
        self.head, self.unused = nn.Linear(4, 1), nn.Linear(4, 1)

    def forward(self, x):
        return self.head(self.body(x))

@case
def head_only():
    model = Tuned()
    of_head = torch.optim.SGD(model.head.parameters(), 0.1, momentum=0.9)
    return train(model, of_head)

@case
def all_optimized():
    model = Tuned()
    model.body[0].requires_grad_(False)
    idle = torch.optim.AdamW(model.body[1].parameters())
    train(model, torch.optim.SGD(model.head.parameters(), 0.1))

@case
def master_copies():
    model = nn.Linear(4, 4)
    train(model, torch.optim.SGD([each.detach().clone() for each in model.parameters()], 0.1))

@case
def loaders():
    class Table(list):
        def __getitems__(self, indices):
            return [0] * len(indices)

    table, plain = Table(range(4)), data.TensorDataset(MASK)
    list(data.DataLoader(data.Subset(table, [0, 1]), batch_size=2))
    list(data.DataLoader(data.ConcatDataset([table, table]), batch_size=None))
    sampler = data.BatchSampler(range(3), 3, False)
    list(data.DataLoader(data.Subset(plain, [0, 1, 2]), batch_sampler=sampler))

@case
def embeddings():
    class Own(nn.Embedding):
        def __init__(self):
            super().__init__(4096, 64)

    nn.Embedding(4095, 64)
    Own().sparse = True
    nn.EmbeddingBag(8192, 32, sparse=True)
    Takes().sparse = True

@case
def encoder():
    words = nn.Embedding(9, 8, padding_idx=0)
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    for _ in range(2):
        states = words(MASK * 3)
        states = layers(states, src_key_padding_mask=~MASK)
    return states.tolist()

@case
def masks():
    takes = Takes()
    takes(input_ids=TOKENS, attention_mask=MASK.flip(1).long())
    takes(TOKENS, key_padding_mask=torch.where(MASK, -0.0, -torch.inf).half())
    takes(TOKENS, mask=~MASK)
    takes(padding_mask=MASK.t().contiguous().t())

@case
def inside():
    class Outer(nn.Sequential):
        def forward(self, x):
            for _ in range(3):
                self[0](x, attention_mask=MASK)

    Outer(Takes())(TOKENS)

@case
def columns():
    nn.Embedding(9, 2, padding_idx=7)(torch.where(MASK, 0, 7).t())

@case
def not_padding():
    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *arguments, **keywords):
            os._exit(1)

    takes, scattered = Takes(), (torch.arange(40).view(4, 10) % 3 != 1)
    takes(TOKENS, attention_mask=scattered)
    takes(TOKENS[:, :1], attention_mask=MASK)
    takes(TOKENS, attention_mask=torch.where(MASK, 0.0, -1e9))
    takes(TOKENS, mask=MASK.flip(1) | real(10, 0, 0, 0))
    takes(mask=torch.ones(10, 10).tril())
    takes(TOKENS, weights=MASK)
    takes(attention_mask=real(3, 5).repeat(1 << 16, 1))
    for other in (MASK.to("meta"), MASK.to_sparse(), MASK.as_subclass(Spy), MASK[None], None):
        takes(attention_mask=other)
    torch.vmap(lambda mask: takes(attention_mask=mask) or mask)(MASK[None])
    nn.Embedding(9, 2)(MASK.long())

@case
def batches():
    rows = [collections.UserDict(attention_mask=row.long()) for row in MASK] * 2
    masked, takes = data.DataLoader(rows, batch_size=4), Takes()
    for batch in masked:
        takes(**batch)

@case
def unseen():
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode

    seen, words, indices = [], nn.Embedding(9, 2, padding_idx=0), MASK.long()
    def note(self, function, types, arguments=(), keywords=None):
        seen.append(function.__name__)
        return function(*arguments, **keywords or {})

    with type("Functions", (TorchFunctionMode,), {"__torch_function__": note})():
        with type("Operators", (TorchDispatchMode,), {"__torch_dispatch__": note})():
            words(indices)
            train(model := Tuned(), torch.optim.SGD(model.head.parameters(), 0.1))
    if hasattr(torch.jit, "trace"):
        traced = torch.jit.trace(words, indices, check_trace=False)
        seen += [node.kind() for node in traced.graph.nodes()]
    for wrong in (lambda: torch.set_num_threads(0), lambda: torch.set_anomaly_enabled(x=1)):
        try:
            wrong()
        except (RuntimeError, TypeError) as error:
            seen.append([str(error), len(traceback.extract_tb(error.__traceback__))])
    return seen, torch.rand(1).item()

@case
def compiled():
    class Model(nn.Embedding):
        def forward(self, x, attention_mask):
            with torch.no_grad():
                x = super().forward(x)
            with torch.autocast("cpu"):
                x = x * attention_mask[..., None]
            return x

    graphs = []
    def backend(graph, inputs):
        graphs.append(len(graph.graph.nodes))
        return graph

    model = torch.compile(Model(9, 2, padding_idx=0), backend=backend, fullgraph=True)
    for _ in range(3):
        model(MASK.long(), attention_mask=MASK)
    return graphs

@case
def convolutions():
    conv, last = nn.functional.conv2d, {"memory_format": torch.channels_last}
    x, weight = torch.ones(2, 3, 5, 5), torch.ones(4, 3, 3, 3, requires_grad=True)
    conv(x, weight).backward(torch.ones(2, 4, 3, 3).to(**last))
    conv(x.to(**last), weight).sum().backward()
    conv(x, weight.to(**last))
    conv(x[:, :1].to(**last), torch.ones(4, 1, 1, 1).to(**last))
    volume = torch.ones(2, 3, 4, 4, 4).to(memory_format=torch.channels_last_3d)
    nn.functional.conv3d(volume, torch.ones(4, 3, 1, 1, 1))
    nn.functional.conv1d(torch.ones(2, 3, 5), torch.ones(4, 3, 3))
"""


class Cases:
    def __init__(self, place):
        self.place = place
        program = place.write(PRELUDE + CASES)
        self.done = place.preloaded(PYTHON, program, env={"GAPSCOPE_FULL": 1})
        self.pids = {name: pid for name, pid, _ in map(json.loads, self.done.stdout.splitlines())}
        self._events = place.rows(
            """SELECT pid, name, attributes, line FROM event_details
            WHERE role = 'profiler' OR name LIKE 'aten::%conv%' ORDER BY start_ns"""
        )

    def events(self, case, name):
        return [
            (json.loads(attributes or "{}"), line)
            for pid, found, attributes, line in self._events
            if (pid, found) == (self.pids[case], name)
        ]

    def values(self, case, name, *keys):
        return [tuple(map(event.get, keys)) for event, _ in self.events(case, name)]

    def settings(self, case):
        return {e["name"]: (e["value"], line) for e, line in self.events(case, "setting")}

    def at(self, value, text):
        return value, self.place.line_with(text)


@pytest.fixture(scope="module")
def cases(new_shared_place):
    return Cases(new_shared_place())


def test_the_program_cannot_tell(cases):
    def results(done):
        return [(name, result) for name, _, result in map(json.loads, done.stdout.splitlines())]

    alone = cases.place.execute(PYTHON, cases.place.folder / "program.py")
    assert results(cases.done) == results(alone)
    assert cases.done.stderr == alone.stderr
    assert cases.place.rows("SELECT message FROM warnings WHERE message LIKE '%Error%'") == []


def test_defaults_are_recorded_once_and_have_no_line(cases):
    defaults = {
        "anomaly_detection": "off",
        "deterministic": "off",
        "gradients": "on",
        "autocast": "off",
        "matmul_precision": "highest",
        "cudnn_tf32": "on",
        "cudnn_benchmark": "off",
        "default_dtype": "float32",
        "threads": "1",
        "launch_blocking": "off",
    }
    assert cases.settings("defaults") == {name: (value, None) for name, value in defaults.items()}
    assert cases.values("defaults", "setting", "name").count(("threads",)) == 1


def test_each_setting_has_the_line_that_set_it(cases):
    assert cases.settings("switches") == {
        "anomaly_detection": cases.at("on", "set_detect_anomaly(True)"),
        "deterministic": cases.at("on", "use_deterministic"),
        "gradients": cases.at("inference", "# outermost"),
        "autocast": ("off", None),
        "matmul_precision": cases.at("medium", '"medium"'),
        "cudnn_tf32": cases.at("off", "cudnn.allow_tf32"),
        "cudnn_benchmark": cases.at("on", "benchmark = True"),
        "default_dtype": cases.at("float64", "set_default_dtype"),
        "threads": cases.at("2", "set_num_threads(2)"),
        "launch_blocking": ("on", None),
    }


def test_what_is_set_for_part_of_each_step_holds(cases):
    assert {
        "anomaly_detection": cases.at("on", "autograd.detect_anomaly()"),
        "autocast": cases.at("bfloat16", "torch.bfloat16"),
        "gradients": ("on", None),
        "matmul_precision": cases.at("high", "matmul.allow_tf32"),
    }.items() <= cases.settings("parts_of_steps").items()


def test_what_was_set_only_once_does_not_hold(cases):
    settings = cases.settings("switched_back")
    assert settings["anomaly_detection"][0] == "off"
    assert settings["gradients"] == cases.at("off", "# decorated")
    assert 2 <= cases.values("switched_back", "setting", "name").count(("cudnn_benchmark",)) <= 8


def test_a_program_without_modules_has_settings(cases):
    assert cases.settings("no_module")["gradients"] == cases.at("off", "# around operators")


def test_options_have_sizes_and_classes(cases):
    keys = "class", "parameters", "elements", "weight_decay", "momentum"
    assert cases.values("head_only", "optimizer options", *keys) == [("SGD", 2, 5, 0, 1)]
    assert cases.values("all_optimized", "optimizer options", *keys)[0] == ("AdamW", 2, 20, 1, 0)
    keys = "dataset_class", "batch_size", "batched_fetch"
    assert cases.values("loaders", "data loader options", *keys) == [
        ("Table", 2, 1),
        ("Table", 0, 0),
        ("TensorDataset", 3, 0),
    ]


def test_gradients_that_no_optimizer_uses(cases):
    assert cases.events("head_only", "unoptimized parameters") == [
        cases.at({"parameters": 4, "elements": 40, "module": "Tuned.body"}, "of_head = ")
    ]
    assert cases.events("all_optimized", "unoptimized parameters") == []
    assert cases.events("master_copies", "unoptimized parameters") == []


def test_large_embeddings(cases):
    assert cases.events("embeddings", "embedding made") == [
        cases.at({"rows": 4096, "width": 64, "sparse": 0}, "(4096, 64)"),
        cases.at({"rows": 8192, "width": 32, "sparse": 1}, "EmbeddingBag"),
    ]


PADDING = {"rows": 4, "length": 10, "padding_permille": 600, "beyond_longest_permille": 400}


@pytest.mark.parametrize(
    ("case", "lines"),
    [
        ("encoder", ["words(MASK * 3)"] * 2),
        ("masks", ["input_ids=TOKENS", "-torch.inf", "(TOKENS, mask=~MASK)", "(padding_mask="]),
        ("inside", ["self[0](x, attention_mask"]),
        ("columns", ["padding_idx=7"]),
        ("batches", ["masked, takes"] * 2),
        ("not_padding", []),
    ],
)
def test_padding_is_counted_once_for_a_batch(cases, case, lines):
    assert cases.events(case, "padding") == [cases.at(PADDING, line) for line in lines]


def test_convolutions_have_their_memory_order(cases):
    def orders(name):
        return [order for (order,) in cases.values("convolutions", name, "channels_last")]

    assert orders("aten::conv2d") == [0, 1, 1, 0]
    assert orders("aten::convolution") == [0, 1, 1, 0, 1, None]
    assert orders("aten::convolution_backward") == [0, 1]
