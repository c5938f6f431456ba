"""Fails if the given C++ files break the layers of docs/development.md.

A layer may include only those before it in CMakeLists.txt, no folders may include each other,
directly or through others, and a layer's code lies in the namespace of its name. The layers
that analyze and show a trace know frameworks only through the interface in frameworks/.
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
WITHOUT_FRAMEWORKS = {"analyzers", "render", "viewer"}
# Every other folder in frameworks/ is a single framework's.
SHARED_BY_FRAMEWORKS = {"interface", "devices", "libraries"}
# Beside the folders' names, each in lower case, capitalized and in upper case.
FRAMEWORK_WORDS = (
    "aten:: c10d autograd:: torch TensorFlow NumPy DataLoader inductor dynamo triton lightning gloo"
    " xla pjit jit_compile keras"
)
STRING_OR_COMMENT = re.compile(
    r"""(R"(\w*)\(.*?\)\2"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|//[^\n]*|/\*.*?\*/""", re.DOTALL
)


def layers_in(cmake_lists: Path) -> list[str]:
    return cmake_lists.read_text().partition("set(layers ")[2].partition(")")[0].split()


def faults_of_file(path: Path, text: str, layers: list[str]) -> Iterator[str]:
    layer = path.parts[0]
    usable = {*layers[: layers.index(layer)]} - {INCLUDED_ONLY_BY_ITSELF} | {layer}
    for header in INCLUDE.findall(text):
        used = header.split("/")[0]
        if ".." in header or (Path(used).is_dir() and used not in usable):
            yield f"{path} includes {header}, which {layer}/ may not use."
    if any(name != layer for name in NAMESPACE.findall(text)):
        yield f"{path} has code outside the namespace gapscope::{layer}."


def framework_names() -> re.Pattern[str]:
    folders = {path.name for path in Path("frameworks").glob("*") if path.is_dir()}
    words = (folders - SHARED_BY_FRAMEWORKS) | set(FRAMEWORK_WORDS.split())
    spellings = {form for word in words for form in (word, word.capitalize(), word.upper())}
    return re.compile("|".join([*sorted(spellings), r"\btf\.\w+"]))


def frameworks_named_in(path: Path, text: str, names: re.Pattern[str]) -> Iterator[str]:
    # A comment may give an example. An include of a framework's folder holds that folder's name.
    code = STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    for number, line in enumerate(code.split("\n"), start=1):
        if name := names.search(line):
            yield f"{path}:{number} names {name[0]}; ask frameworks/frameworks.h instead."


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
    names = framework_names()
    for path in paths:
        if path.parts[0] in WITHOUT_FRAMEWORKS:
            faults += frameworks_named_in(path, texts[path], names)
    faults += circle_among(texts)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
