import subprocess
import sys

import pytest

from product import ROOT

SOUND = {
    "base/text.h": "namespace gapscope::inline base {\n}",
    "collector/core/stream.h": '#include "base/text.h"',
    "analyzers/steps/steps.h": '#include "base/text.h"\nnamespace gapscope::analyzers {\n}',
    "analyzers/ledger/ledger.h": '#include "analyzers/steps/steps.h"',
    "analyzers/report/report.h": '#include "analyzers/ledger/ledger.h"',
    "frameworks/mlx/mlx.h": 'auto name = "aten::add";',
    "analyzers/report/example.cpp": "// As for aten::add in PyTorch.\nOperatorChange change;",
    "cli/main.cpp": '#include "analyzers/report/report.h"\nnamespace gapscope::cli {\n}',
}


def check(folder, files):
    (folder / "CMakeLists.txt").write_text(
        "set(layers base collector\n  frameworks analyzers cli)\n"
    )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, ROOT / "scripts/layers.py", *files]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_layers_that_run_one_way_pass(tmp_path):
    done = check(tmp_path, SOUND)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("base/new.cpp", '#include "cli/run.h"', "which base/ may not use"),
        ("cli/new.cpp", '#include "collector/core/stream.h"', "which cli/ may not use"),
        ("analyzers/steps/new.cpp", '#include "../report/report.h"', "may not use"),
        (
            "analyzers/steps/new.cpp",
            '#include "analyzers/report/report.h"',
            "analyzers/report/report.h includes analyzers/ledger/ledger.h",
        ),
        ("analyzers/steps/new.cpp", "namespace gapscope {\n}", "gapscope::analyzers"),
        ("analyzers/steps/new.cpp", "namespace gapscope::cli {\n}", "gapscope::analyzers"),
        ("analyzers/steps/new.cpp", '\nbool is = name == "//aten::add";', ":2 names aten::"),
        ("analyzers/steps/new.cpp", "bool is_pytorch;", "names torch"),
        ("analyzers/steps/new.cpp", '#include "frameworks/mlx/mlx.h"', "names mlx"),
    ],
)
def test_a_break_of_the_layers_is_named(tmp_path, name, text, message):
    done = check(tmp_path, {**SOUND, name: text})
    assert done.returncode == 1
    assert name in done.stderr
    assert message in done.stderr
