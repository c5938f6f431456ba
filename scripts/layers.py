"""Fails if the given C++ files break the layers of docs/development.md.

A layer may include only those before it in CMakeLists.txt, no folders may include each other,
directly or through others, and a layer's code lies in the namespace of its name.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

INCLUDE = re.compile(r'^#include "(.+/.+)"', re.MULTILINE)
NAMESPACE = re.compile(r"^namespace gapscope(?:::(?:inline )?(\w+))?\b.*\{", re.MULTILINE)
# The collector runs inside other programs, and links none of our libraries.
INCLUDED_ONLY_BY_ITSELF = "collector"


def layers_in(cmake_lists: Path) -> list[str]:
    return re.findall(r"^set\(layers ([^)]*)\)", cmake_lists.read_text(), re.MULTILINE)[0].split()


def faults_of_file(path: Path, text: str, layers: list[str]) -> Iterator[str]:
    layer = path.parts[0]
    usable = {*layers[: layers.index(layer)]} - {INCLUDED_ONLY_BY_ITSELF} | {layer}
    for header in INCLUDE.findall(text):
        used = header.split("/")[0]
        if ".." in header or (Path(used).is_dir() and used not in usable):
            yield f"{path} includes {header}, which {layer}/ may not use."
    if any(name != layer for name in NAMESPACE.findall(text)):
        yield f"{path} has code outside the namespace gapscope::{layer}."


def circle_among(texts: dict[Path, str]) -> Iterator[str]:
    # For each folder, the others that it includes, each with one line that does.
    uses: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path, text in texts.items():
        for header in map(Path, INCLUDE.findall(text)):
            if header.parent != path.parent:
                uses[path.parent][header.parent] = f"  {path} includes {header}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield "These folders include each other; move what they share into one that both may use:"
        yield from (uses[user][used] for used, user in pairwise(error.args[1]))


def main() -> int:
    layers = layers_in(Path("CMakeLists.txt"))
    paths = [path for path in map(Path, sys.argv[1:]) if path.parts[0] in layers]
    texts = {path: path.read_text() for path in paths}
    faults = [fault for path in paths for fault in faults_of_file(path, texts[path], layers)]
    faults += circle_among(texts)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
