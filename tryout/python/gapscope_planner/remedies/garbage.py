from collections.abc import Iterator

from ..edits import insert_before
from ..program import Program
from .remedy import LEAST_SHARE, Keeps, Remedy


def freeze(program: Program) -> Iterator[Remedy]:
    if program.profile.shares["gc"] < LEAST_SHARE:
        return
    remedy = Remedy("gc.freeze()", Keeps.exactly, ("gc_pauses",))
    remedy.note = "Reference cycles among the objects that exist by then are never freed."
    with remedy.unless_refused():
        remedy.edits = [insert_before(program.last_entry(), "gc.freeze()", "gc")]
    yield remedy
