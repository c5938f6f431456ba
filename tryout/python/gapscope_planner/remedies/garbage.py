import ast
from collections.abc import Iterator

from ..edits import Refusal, insert_before
from ..program import Program
from ..syntax import bindings_of, home_of_name, place_of
from .remedy import LEAST_SHARE, Keeps, Remedy


def freeze(program: Program) -> Iterator[Remedy]:
    if program.profile.shares["gc"] < LEAST_SHARE:
        return
    remedy = Remedy("gc.freeze()", Keeps.exactly, ("gc_pauses",))
    remedy.note = "Reference cycles among the objects that exist by then are never freed."
    with remedy.unless_refused():
        remedy.edits = [insert_before(program.last_entry(), "gc.freeze()", "gc")]
        program.refuse_mentions("so it may wait for objects to be collected", "weakref")
        for each in [*program.all(ast.Delete), *program.all(ast.FunctionDef)]:
            names = [name for name in getattr(each, "targets", []) if isinstance(name, ast.Name)]
            made = [b for name in names for b in bindings_of(name.id, home_of_name(name))]
            frees = any(map(program.is_set_up, made)) and not program.is_set_up(each)
            if frees or getattr(each, "name", "") == "__del__":
                raise Refusal(f"{place_of(each)} may count on a frozen object being collected")
    yield remedy
