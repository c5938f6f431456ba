"""Copy the licences of the PyPI packages whose headers are compiled in, for the wheel."""

import sys
from importlib import metadata
from pathlib import Path

COMPILED_IN = ("nvidia-cuda-cupti", "nvidia-cuda-runtime", "nvidia-nvtx")

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for distribution in metadata.distributions():
    if distribution.name in COMPILED_IN:
        texts = [f.read_text() for f in distribution.files or () if "licen" in f.name.lower()]
        (folder / f"{distribution.name}.txt").write_text("\n".join(texts))
