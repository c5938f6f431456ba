"""Predicted against measured savings: `predicted_savings.py [PAIR...]`, with gapscope on PATH.

Each pair in pairs/ is recorded slow, and timed slow and fixed in alternating rounds without the
profiler. With no names it takes the held-out pairs, and prints the table of docs/findings.md. The
others, which prices were fitted to, run by name.
"""

import json
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import HERE, measure

PAIRS = HERE / "pairs"


def json_from(*command: object) -> Any:
    return json.loads(measure(*command).stdout)


def first_finding(script: Path, name: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "slow.db")
        measure("gapscope", "run", "-o", trace, sys.executable, script, name, "slow")
        findings = json_from("gapscope", "report", trace, "--format", "json")["findings"]
    none = {"kind": "none", "saving": 0, "saving_low": 0, "saving_high": 0}
    return dict(findings[0] if findings else none)


def main() -> None:
    errors = []
    print("| Pair | Finding | Predicted | Measured | Error |\n| --- | --- | --- | --- | ---: |")
    for script in sorted(PAIRS.glob("*_pairs.py"), reverse=True):
        for name in re.findall(r"@pair\ndef (\w+)", script.read_text()):
            if not (name in sys.argv[1:] if sys.argv[1:] else script.name.startswith("held_out")):
                continue
            found = first_finding(script, name)
            rounds = sorted(json_from(sys.executable, script, name, "compare"))[1:-1]
            measured = statistics.median(rounds)
            errors.append(100 * (found["saving"] - measured))
            print(
                f"| `{name}` | `{found['kind']}` | {found['saving']:.0%} "
                f"({100 * found['saving_low']:.0f}-{found['saving_high']:.0%}) | {measured:.0%} "
                f"({100 * rounds[0]:.0f}-{rounds[-1]:.0%}) | {errors[-1]:+.0f} |",
                flush=True,
            )
    if not errors:
        sys.exit(f"no such pair in {PAIRS}")
    print(f"\nMedian error: {statistics.median(map(abs, errors)):.1f} points")


if __name__ == "__main__":
    main()
