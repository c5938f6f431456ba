"""Writes a variant: its sources, its patch, and what a trial is to watch in it."""

import ast
import difflib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from .profile import Json
from .syntax import Loop, bytes_of, path_of, tree_of

Contents = dict[str, bytes]


def _lines_of(text: bytes) -> list[bytes]:
    """As git counts them, which a form feed or a lone carriage return does not end."""
    *whole, rest = text.split(b"\n")
    return [line + b"\n" for line in whole] + ([rest] if rest else [])


def _before(path: str) -> bytes:
    return bytes_of(path) if os.path.exists(path) else b""


def patch_of(contents: Contents, folder: Path) -> bytes:
    """With no `diff --git` line, git takes the paths from the folder, and not from its top."""
    patch = b""
    for path, text in sorted(contents.items()):
        name = os.fsencode(Path(path).relative_to(folder)) + (b"\t" if " " in path else b"")
        old_name = b"a/" + name if os.path.exists(path) else b"/dev/null"
        old, new = _lines_of(_before(path)), _lines_of(text)
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, old_name, b"b/" + name):
            patch += line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
    return patch


def _head_of(loop: Loop) -> str:
    return ast.unparse(loop).partition("\n")[0]


def line_after(contents: Contents, loop: Loop) -> int | None:
    """Where the loop is once the files have those contents. None if that cannot be told."""
    path = path_of(loop)
    if path not in contents:
        return loop.lineno
    old, new = (
        sorted(
            n.lineno
            for n in ast.walk(tree)
            if isinstance(n, Loop) and _head_of(n) == _head_of(loop)
        )
        for tree in (tree_of(path), ast.parse(contents[path]))
    )
    return new[old.index(loop.lineno)] if len(old) == len(new) else None


@dataclass
class Watch:
    """What is the same in all variants."""

    users_files: list[str]
    loops: list[Loop]
    surveyed: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    # The calls whose results are compared: for each name, that which it has before the edit.
    watched: dict[str, str] = field(default_factory=dict)
    # The variables that busy statements write. Any other may be an input, and proves nothing.
    outputs: list[str] = field(default_factory=list)
    batches_per_epoch: int | None = None
    compiled_code_draws: bool = False


def is_replaced_in_memory(path: str) -> bool:
    return path.endswith(".py") and os.path.exists(path)


def write_variant(target: Path, watch: Watch, contents: Contents, folder: Path) -> None:
    target.mkdir(parents=True)
    paths = {*watch.users_files, *map(path_of, watch.loops)}
    sources: Json = {}
    for number, path in enumerate(sorted(paths | contents.keys())):
        if is_replaced_in_memory(path):
            copy = target / f"{number}.py"
            sources[path] = str(copy)
        else:
            # No hook of ours sees these being read, so they are put into the throwaway layer.
            copy = target / "files" / Path(path).relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(contents[path] if path in contents else bytes_of(path))
    loops = [[path_of(loop), line_after(contents, loop)] for loop in watch.loops]
    description = vars(watch) | {"sources": sources, "loops": loops}
    (target / "variant.json").write_text(json.dumps(description))
    (target / "patch").write_bytes(patch_of(contents, folder))
