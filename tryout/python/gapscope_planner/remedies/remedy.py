import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from ..edits import Edit, Refusal

# Of the step. What takes less is not worth a trial.
LEAST_SHARE = 0.03

# What a remedy does to the results, where its conditions hold.
Keeps = Enum("Keeps", "exactly to_rounding less_precisely unknown")


@dataclass
class Remedy:
    title: str
    keeps: Keeps
    # The findings whose predicted saving is this remedy's.
    kinds: tuple[str, ...] = ()
    at: ast.AST | None = None
    edits: list[Edit] = field(default_factory=list)
    patch: Path | None = None
    refusal: str = ""
    # What its user should know.
    note: str = ""
    # The program then gets other random numbers from the same seed.
    draws: bool = False
    changes_loader: bool = False
    # Of one group, a patch has one remedy. A fallback is tried only if the others all fail.
    group: str = ""
    is_fallback: bool = False
    watched: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def unless_refused(self) -> Iterator[None]:
        try:
            yield
        # A fault of ours in one remedy must not cost the user the others.
        except Exception as error:
            is_refusal = isinstance(error, Refusal)
            self.refusal = str(error) if is_refusal else f"gapscope failed to write it: {error!r}"
            self.at = self.at or next((edit.at for edit in self.edits), None)
