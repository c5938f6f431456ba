"""Programs on the libraries that people use: `library_cases.py DEVICE CASE SECONDS [fixed]`.

Each prints its median step in seconds, by its own clock.
"""

import sys
import tempfile
import time
from itertools import pairwise
from statistics import median

DEVICE, CASE, SECONDS = sys.argv[1], sys.argv[2], float(sys.argv[3])
IS_FIXED = "fixed" in sys.argv  # as the finding launch_bound advises
WARM_UP_STEPS = 50 if IS_FIXED else 3
marks = []


def is_last_step():
    marks.append(time.perf_counter())
    return len(marks) > WARM_UP_STEPS + 1 and marks[-1] - marks[WARM_UP_STEPS] > SECONDS


def trainer():
    import torch
    import transformers

    class Stop(transformers.TrainerCallback):
        def on_step_end(self, _arguments, _state, control, **_):
            control.should_training_stop = is_last_step()

    config = transformers.BertConfig(num_hidden_layers=4, hidden_size=384)
    rows = [{"input_ids": torch.randint(999, (64,)), "labels": n % 2} for n in range(20_000)]
    with tempfile.TemporaryDirectory() as folder:
        often = {"save_steps": 250, "eval_steps": 250, "eval_strategy": "steps"}
        graphs = {"torch_compile_mode": "reduce-overhead"} if IS_FIXED else {}
        arguments = transformers.TrainingArguments(
            folder, disable_tqdm=True, use_cpu=DEVICE == "cpu", **often, **graphs
        )
        model = transformers.BertForSequenceClassification(config)
        sets = {"train_dataset": rows, "eval_dataset": rows[:800]}
        transformers.Trainer(model, arguments, callbacks=[Stop()], **sets).train()


def generation():
    import torch
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4)).to(DEVICE).eval()
    prompt = torch.randint(999, (1, 200), device=DEVICE)

    def clock(_tokens, scores):
        is_last_step()
        return scores

    options = {"min_new_tokens": 40, "max_new_tokens": 40, "pad_token_id": 0}
    options["cache_implementation"] = "static" if IS_FIXED else None
    while not is_last_step():
        model.generate(prompt, logits_processor=[clock], **options)


def images():
    import lightning
    import torch
    import torchvision

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = torchvision.models.resnet18(num_classes=10)

        def training_step(self, batch):
            self.trainer.should_stop = is_last_step()
            return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01, momentum=0.9)

    to_tensor = torchvision.transforms.ToTensor()
    pictures = torchvision.datasets.FakeData(99_999, (3, 128, 128), transform=to_tensor)
    loader = torch.utils.data.DataLoader(pictures, 32, num_workers=1)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(accelerator=DEVICE, max_epochs=1, **quiet).fit(Classifier(), loader)


def flax():
    import jax
    import numpy as np
    import optax
    from flax import linen
    from flax.training.train_state import TrainState

    model = linen.Sequential([linen.Dense(512), linen.gelu, linen.Dense(512), linen.Dense(1)])
    batch = np.random.default_rng(0).standard_normal((128, 256), dtype=np.float32)
    weights = model.init(jax.random.key(0), batch)
    state = TrainState.create(apply_fn=model.apply, params=weights, tx=optax.adam(1e-4))

    @jax.jit
    def update(state, x):
        loss, gradients = jax.value_and_grad(lambda w: model.apply(w, x).var())(state.params)
        return state.apply_gradients(grads=gradients), loss

    while not is_last_step():
        state, loss = update(state, batch)
        assert float(loss) >= 0


{case.__name__: case for case in (trainer, generation, images, flax)}[CASE]()
print(median(end - start for start, end in pairwise(marks[WARM_UP_STEPS:])))
