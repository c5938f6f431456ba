"""Plans remedies for a program that was really surveyed, with a profile that its comments give.

The lines that end in `# busy` share the time equally. They lie below those that end in `# entry`,
and the first above any that ends in `# busy within`. A test may then put other code in place of
`pass  # later`, in a branch that no trial reaches.
"""

import json
import os
import sys
from pathlib import Path

from product import PYTHON, ROOT

FOLDER = ROOT / "tryout/python"
sys.path.append(str(FOLDER))

from gapscope_planner.commands import main as planner  # noqa: E402

HOUR_NS = 3600 * 10**9


def run_trial(place, variant, mode, nudges=False):
    out = variant / f"out-{len(list(variant.glob('out-*')))}"
    out.mkdir()
    order = {"mode": mode, "variant": str(variant), "out": str(out), "stop_after_ns": HOUR_NS}
    order = json.dumps(order | {"first": 0, "last": 0, "nudges": nudges})
    variables = {"PYTHONPATH": FOLDER, "GAPSCOPE_TRIAL": order, "PYTHONDONTWRITEBYTECODE": 1}
    place.execute(PYTHON, "program.py", env=variables)
    return json.loads((out / "result.json").read_text())


def plan_in(folder, *command):
    before = Path.cwd()
    os.chdir(folder)
    try:
        assert planner([str(folder), *command]) == 0
    finally:
        os.chdir(before)


class Planned:
    def __init__(self, folder):
        self.folder = folder
        plan_in(folder, "remedies")
        self.plan = json.loads((folder / "plan.json").read_text())

    def number_of(self, title):
        titles = [remedy["title"] for remedy in self.plan["remedies"]]
        return next(n for n, each in enumerate(titles) if each.startswith(title))

    def refusal(self, title):
        return self.plan["remedies"][self.number_of(title)]["refusal"]

    def variant(self, title):
        return self.folder / "variants" / str(self.number_of(title))

    def added(self, title):
        assert self.refusal(title) == ""
        lines = (self.variant(title) / "patch").read_text().splitlines()[2:]
        return [line[1:].strip().split("  #")[0] for line in lines if line.startswith("+")]


class Surveyed:
    def __init__(self, place, source, findings=(), gc_share=0):
        self.place, self.copies = place, 0
        path = place.write(source)
        self.source = path.read_text()

        def frames(mark):
            lines = enumerate(self.source.splitlines(), 1)
            frame = {"file": str(path), "function": "", "owner": "user"}
            return [frame | {"line": n} for n, line in lines if line.endswith(mark)]

        busy = frames("# busy")
        stacks = [{"share": 1 / len(busy), "frames": [*frames("# entry"), at]} for at in busy]
        stacks[0]["frames"] += frames("# busy within")
        found = [{"kind": kind, "saving": 0.5, "lines": []} for kind in findings]
        ledger = {"gc": gc_share, "framework_overhead": 0}
        self.files = {"request": {"patches": [], "has_layer": True}}
        self.files["profile"] = {"stacks": stacks, "findings": found, "ledger": ledger}
        self.store(place.folder)
        plan_in(place.folder, "survey")
        survey = self.files["survey"] = run_trial(place, place.folder / "survey", "survey")
        # So that the profile alone says what is busy.
        for timed in *survey["sites"].values(), *survey.get("loaders", []):
            timed["ns"] = HOUR_NS
        survey["cpus"] = 2

    def store(self, folder):
        for name, content in self.files.items():
            text = json.dumps(content).replace(str(self.place.folder), str(folder))
            (folder / f"{name}.json").write_text(text)

    def plan(self, later="pass", appended=""):
        self.copies += 1
        folder = self.place.folder / f"copy-{self.copies}"
        folder.mkdir()
        assert "pass  # later" in self.source
        (folder / "program.py").write_text(self.source.replace("pass  # later", later) + appended)
        self.store(folder)
        return Planned(folder)
