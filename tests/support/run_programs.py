"""Runs the Python commands on stdin in this one process, which saves importing for each."""

import json
import runpy
import sys
from pathlib import Path

for command in json.load(sys.stdin):
    sys.argv, sys.path[0] = command, str(Path(command[0]).parent)
    runpy.run_path(command[0], run_name="__main__")
    if "torch" in sys.modules:
        # Else a function that one program compiled would be compiled for any shape by the next.
        sys.modules["torch"].compiler.reset()
