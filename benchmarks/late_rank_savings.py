"""The saving predicted for a late rank, beside the one measured, on two gloo ranks on loopback."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import HERE, measure


def run_ranks(rendezvous: Path, launcher: list[object], *options: str) -> str:
    def run(rank: int) -> str:
        program = [sys.executable, HERE / "pairs/gloo_pairs.py", rendezvous, rank, *options]
        env = {"RANK": str(rank), "GLOO_SOCKET_IFNAME": "lo"}
        return measure(*launcher, *program, env=env).stdout

    with ThreadPoolExecutor(2) as pool:
        first, _ = pool.map(run, (0, 1))
    return first


with tempfile.TemporaryDirectory() as temporary:
    scratch = Path(temporary)
    for case, measured in json.loads(run_ranks(scratch / "meet", [], "--measure")).items():
        folder = scratch / case
        folder.mkdir()
        launcher: list[object] = ["gapscope", "run", "-o", folder / "%r.db"]
        run_ranks(scratch / f"meet-{case}", launcher, "--record", case)
        report = json.loads(measure("gapscope", "report", folder, "--format", "json").stdout)
        predictions = [
            "{saving:.0%} ({saving_low:.0%} to {saving_high:.0%}), ranks {ranks}, {source}".format(
                **finding
            )
            for finding in report["findings"]
            if finding["kind"] == "late_rank"
        ]
        print(f"{case}: measured {measured:.0%}, predicted {'; '.join(predictions) or 'nothing'}")
