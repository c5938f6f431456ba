"""Applies the user's own diffs, with git, to copies of the files that they name."""

import ast
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .edits import Refusal
from .variants import Contents


def _git_apply(copies: Path, patch: Path, *options: str) -> bytes:
    # Whoever writes a diff by hand miscounts its lines, and editors change their ends.
    text = patch.read_bytes().replace(b"\r\n", b"\n").rstrip() + b"\n"
    words = ["git", "apply", "--recount", "--ignore-whitespace", "--unidiff-zero", *options]
    outside_any_repository = os.environ | {"GIT_DIR": os.devnull, "LC_ALL": "C"}
    done = subprocess.run(
        words, input=text, cwd=copies, env=outside_any_repository, capture_output=True
    )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().split("\n")[-1]
        raise Refusal(f"git cannot apply {patch.name} here ({reason.removeprefix('error: ')})")
    return done.stdout


def _names_in(copies: Path, patch: Path, depth: int) -> list[str]:
    rows = _git_apply(copies, patch, f"-p{depth}", "--numstat", "-z").split(b"\0")
    return [os.fsdecode(row.split(b"\t", 2)[-1]) for row in rows if row]


def _depth_of(copies: Path, patch: Path, folder: Path) -> int:
    """A diff's paths may begin with a/, or at the top of a repository above this folder."""
    for depth in 1, 0, *range(2, len(folder.parts)):
        try:
            if any((folder / name).exists() for name in _names_in(copies, patch, depth)):
                return depth
        except Refusal:
            continue
    return 1


def patched(patches: Iterable[Path], folder: Path) -> Contents:
    if not shutil.which("git"):
        raise Refusal("--patch needs git, which is not on PATH")
    contents: Contents = {}
    with tempfile.TemporaryDirectory() as name:
        copies = Path(name)
        for patch in patches:
            depth = _depth_of(copies, patch, folder)
            files = _names_in(copies, patch, depth)
            for file in files:
                if not (folder / file).resolve().is_relative_to(folder) or ".." in Path(file).parts:
                    raise Refusal(f"{patch.name} changes {file}, which is outside this folder")
                if (folder / file).is_file() and not (copies / file).exists():
                    (copies / file).parent.mkdir(parents=True, exist_ok=True)
                    (copies / file).write_bytes(
                        (folder / file).read_bytes().replace(b"\r\n", b"\n")
                    )
            _git_apply(copies, patch, f"-p{depth}")
            for file in files:
                if not (copies / file).is_file() or (copies / file).is_symlink():
                    raise Refusal(f"{patch.name} deletes or links {file}, which cannot be tried")
                text, original = (copies / file).read_bytes(), folder / file
                is_of_windows = original.is_file() and b"\r\n" in original.read_bytes()
                contents[str(original.resolve())] = (
                    text.replace(b"\n", b"\r\n") if is_of_windows else text
                )
    for path, text in contents.items():
        try:
            ast.parse(text if path.endswith(".py") else "", path)
        except SyntaxError as error:
            raise Refusal(f"the patched {Path(path).name} is no valid Python: {error}") from None
    return contents
