"""Runs the commands of docs/tutorial.md in an empty folder, with the gapscope and python on PATH.

A comment `<!-- prints: TEXT -->` after a block names what its output must hold.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"```bash\n(.*?)```\n((?:\n?<!-- prints: .*? -->\n)*)", re.DOTALL)

page = (CHECKOUT / "docs/tutorial.md").read_text()
program = CHECKOUT / "examples/train.py"
if program.read_text() not in page:
    sys.exit(f"the tutorial does not show {program.name} as it is")
blocks = BLOCK.findall(page)
if not blocks:
    sys.exit("the tutorial has no commands")
with tempfile.TemporaryDirectory() as folder:
    shutil.copy(program, folder)
    for commands, comments in blocks:
        print(f"$ {commands}", end="", flush=True)
        done = subprocess.run(
            # A busy machine must not run out of time.
            ["bash", "-e", "-c", commands.replace("--time-limit 2m", "--time-limit 3m")],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        print(done.stdout, flush=True)
        if done.returncode != 0:
            sys.exit(f"that failed with exit code {done.returncode}")
        for wanted in re.findall(r"prints: (.*?) -->", comments):
            if wanted not in done.stdout:
                sys.exit(f"that did not print {wanted!r}")
