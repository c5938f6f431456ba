"""Fails if two of the given C++ files define a type of one qualified name.

Compiler and linker accept that in silence, and one type's template code then runs on the other.
The files are formatted by clang-format, so what belongs to a namespace starts in the first column.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

NAMESPACE = re.compile(r"namespace ([\w: ]*?) ?\{$")
DEFINITION = re.compile(r"(?:struct|class|union|enum|enum class) (\w+)(?: final)?(?: :.*)? \{")


def qualified_types(path: Path) -> Iterator[str]:
    namespaces: list[str] = []
    for line in path.read_text().splitlines():
        if opened := NAMESPACE.match(line):
            namespaces.append(opened[1] or f"({path})")
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif defined := DEFINITION.match(line):
            yield "::".join([*namespaces, defined[1]])


def main() -> int:
    files_by_type = defaultdict(set)
    for path in sys.argv[1:]:
        for name in qualified_types(Path(path)):
            files_by_type[name].add(path)
    clashes = {name: files for name, files in files_by_type.items() if len(files) > 1}
    for name, files in clashes.items():
        print(f"{name} is defined in {' and '.join(sorted(files))}; rename one.", file=sys.stderr)
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())
