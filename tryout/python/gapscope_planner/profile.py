"""Where the recorded run spent its steps, as statements and loops of the source."""

import ast
from collections import Counter
from dataclasses import dataclass
from os.path import isfile, realpath
from typing import Any

from .syntax import Loop, loops_around, path_of, statement_at

Json = dict[str, Any]

# Of the time. A line with less is not looked at.
_BUSY_LINE = 0.005
_BUSY_LOOP = 0.1


@dataclass(frozen=True)
class Stack:
    share: float
    # The outermost first, without the standard library's.
    statements: tuple[ast.stmt, ...]


class Profile:
    def __init__(self, stored: Json) -> None:
        self.findings: list[Json] = stored["findings"]
        self.shares: dict[str, float] = stored["ledger"]
        self.recorded: list[Json] = stored["stacks"]
        frames = [frame for stack in self.recorded for frame in stack["frames"]]
        self.users_files = {
            realpath(frame["file"])
            for frame in frames
            if frame["owner"] == "user" and frame["file"].endswith(".py") and isfile(frame["file"])
        }
        self.stacks = sorted(map(self._stack_of, self.recorded), key=lambda each: -each.share)
        shares: Counter[ast.stmt] = Counter()
        for stack in self.stacks:
            shares.update(dict.fromkeys(stack.statements, stack.share))
        self.busy = {node: float(share) for node, share in shares.items() if share >= _BUSY_LINE}

    def _stack_of(self, recorded: Json) -> Stack:
        statements = []
        for frame in recorded["frames"]:
            is_source = frame["file"].endswith(".py") and isfile(frame["file"])
            # A framework's own loops, over layers or parameters, are no steps.
            if is_source and frame["owner"] in ("user", "library"):
                statements.append(statement_at(realpath(frame["file"]), frame["line"]))
        return Stack(recorded["share"], tuple(filter(None, statements)))

    def is_users(self, node: ast.AST) -> bool:
        return path_of(node) in self.users_files

    def loops(self) -> list[Loop]:
        """The busy ones, the outermost first, and of equally deep ones the busiest."""
        shares: dict[Loop, float] = {}
        depths: dict[Loop, int] = {}
        for stack in self.stacks:
            nested = dict.fromkeys(loop for at in stack.statements for loop in loops_around(at))
            for depth, loop in enumerate(nested):
                shares[loop] = shares.get(loop, 0) + stack.share
                depths.setdefault(loop, depth)
        busy = [loop for loop, share in shares.items() if share >= _BUSY_LOOP]
        return sorted(busy, key=lambda loop: (depths[loop], -shares[loop]))

    def share_under(self, file_ending: str, *functions: str) -> float:
        return float(
            sum(
                stack["share"]
                for stack in self.recorded
                if any(
                    frame["file"].endswith(file_ending)
                    and frame["function"].rpartition(".")[2] in functions
                    for frame in stack["frames"]
                )
            )
        )

    def found(self, *kinds: str) -> list[Json]:
        return [finding for finding in self.findings if finding["kind"] in kinds]
