"""Runs `gapscope try` on programs, and measures each patch again with `gapscope check`.

Each program's folder is copied first. It prints the rows of the table in docs/try.md:

    python benchmarks/tried_gains.py "workloads/programs/mlp_torch.py --steps 3000"
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def gapscope(folder: Path, command: str, *arguments: str) -> Json:
    words = ["gapscope", command, "--format", "json", *arguments]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr.strip().split("\n")[-1])
    return dict(json.loads(done.stdout))


def with_range(expected: float, low: float, high: float) -> str:
    return f"{expected:.0%} ({100 * low:.0f} to {high:.0%})"


def measured_again(scratch: Path, words: list[str], time_limit: str) -> str:
    shutil.copytree(scratch / "base", scratch / "head")
    subprocess.run(["git", "apply", scratch / "fix.patch"], cwd=scratch / "head", check=True)
    base, head = (f"cd {side} && exec {shlex.join(words)}" for side in ("base", "head"))
    options = "--per", "run", "--time-limit", time_limit
    answer = gapscope(scratch, "check", "--base", base, "--head", head, *options)
    if answer["slowdown_high"] is None:
        return "too few rounds"
    return with_range(-answer["slowdown"], -answer["slowdown_high"], -answer["slowdown_low"])


def row_for(program: str, options: argparse.Namespace) -> list[str]:
    script, *arguments = shlex.split(program)
    words = [options.python, Path(script).name, *arguments]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copytree(Path(script).parent, scratch / "base")
        answer = gapscope(scratch / "base", "try", "-o", "../fix.patch", "--", *words)
        print(json.dumps(answer), file=sys.stderr)
        kept = [trial for trial in answer["trials"] if trial["verdict"] == "kept"]
        others = [trial for trial in answer["trials"] if trial not in kept]
        predictions = [f"{t['predicted']:.0%}" if t["predicted"] else "none" for t in kept]
        claim = with_range(answer["saving"], answer["saving_low"], answer["saving_high"])
        return [
            f"`{Path(script).stem}`",
            "; ".join(trial["remedy"] for trial in kept) or "no patch",
            ", ".join(predictions),
            claim if kept else "",
            measured_again(scratch, words, options.check_time) if kept else "",
            "; ".join(f"{trial['remedy']} ({trial['verdict']})" for trial in others),
            f"{answer['took_ns'] / 1e9:.0f} s",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", help="each a script with its arguments")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--check-time", default="3m", help="for measuring each patch again")
    options = parser.parse_args()
    for program in options.programs:
        try:
            row = row_for(program, options)
        except RuntimeError as error:
            row = [program, f"failed: {error}"]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
