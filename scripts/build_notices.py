"""Copy the licences of what PyPI and conda-forge give the wheel; Debian's are CMake's work."""

import json
import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

COMPILED_IN = ("nvidia-cuda-cupti", "nvidia-cuda-runtime", "nvidia-nvtx")
BUNDLED = ("benchmark", "bzip2", "elfutils", "glfw", "liblzma", "libunwind", "libzlib", "zstd")

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for distribution in metadata.distributions():
    if distribution.name in COMPILED_IN:
        texts = [f.read_text() for f in distribution.files or () if "licen" in f.name.lower()]
        (folder / f"{distribution.name}.txt").write_text("\n".join(texts))
if toolchain := os.environ.get("GAPSCOPE_TOOLCHAIN"):
    for name in BUNDLED:
        [record] = Path(toolchain, "conda-meta").glob(f"{name}-[0-9]*.json")
        package = Path(json.loads(record.read_text())["extracted_package_dir"])
        shutil.copytree(package / "info/licenses", folder / record.stem, dirs_exist_ok=True)
