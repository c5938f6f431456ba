"""Finds where the user's source names an object that the survey saw being called."""

import ast
from dataclasses import dataclass

from ..edits import Edit, Refusal, insert_after, insert_before
from ..program import Program, Site
from ..syntax import (
    ancestors_of,
    bindings_of,
    function_at,
    home_of_name,
    last_name_of,
    line_of,
    parent_of,
    place_of,
    scope_of,
    statement_of,
    tree_of,
)


@dataclass(frozen=True)
class Binding:
    # As it is written there: `model`, or `self.net`.
    name: str
    # In the order of the source, and all before the steps.
    statements: tuple[ast.stmt, ...]

    @property
    def assignment(self) -> ast.Assign:
        """The one that gives the name its value, unless a branch gives it another."""
        scope = scope_of(self.statements[0])
        plain = [each for each in self.statements if parent_of(each) is scope] or [*self.statements]
        last = plain[-1]
        if not isinstance(last, ast.Assign) or ast.unparse(last.targets[0]) != self.name:
            raise Refusal(f"{place_of(last)} is no plain assignment to `{self.name}`")
        return last


def _of_variable(program: Program, site: Site) -> Binding | None:
    places = []
    if isinstance(site.call.func, ast.Name):
        places.append((site.call.func.id, home_of_name(site.call.func)))
    for held in site.facts["names"]:
        if scope := function_at(held["file"], held["scope"]) if held["scope"] else None:
            places.append((held["name"], scope))
        elif not held["scope"]:
            places.append((held["name"], tree_of(held["file"])))
    for name, home in places:
        found = bindings_of(name, home)
        is_assigned = found and all(isinstance(each, ast.Name) for each in found)
        if is_assigned and program.is_editable(home):
            for each in found:
                if not program.is_set_up(each):
                    raise Refusal(f"{place_of(each)} may bind `{name}` anew during the run")
            return Binding(name, tuple(map(statement_of, found)))
    return None


def _of_attribute(program: Program, site: Site) -> Binding | None:
    name = ast.unparse(site.call.func)
    owner = next((each for each in ancestors_of(site.call) if isinstance(each, ast.ClassDef)), None)
    if owner is None or name != f"self.{last_name_of(site.call.func)}":
        return None
    stores = [
        each
        for each in ast.walk(owner)
        if isinstance(getattr(each, "ctx", None), ast.Store) and ast.unparse(each) == name
    ]
    if not stores or any(getattr(scope_of(each), "name", "") != "__init__" for each in stores):
        return None
    return Binding(name, tuple(sorted(map(statement_of, stores), key=line_of)))


def binding_of(program: Program, site: Site) -> Binding:
    binding = _of_attribute(program, site) or _of_variable(program, site)
    if binding is None:
        name = ast.unparse(site.call.func)
        raise Refusal(f"no assignment in this folder makes `{name}` of {place_of(site.call)}")
    return binding


def once_set_up(program: Program, binding: Binding, code: str, needs: str = "") -> Edit:
    """As late as the name is in reach, so that no copy made meanwhile is changed too."""
    last = binding.statements[-1]
    scope = scope_of(last)
    if entry := program.entries.get(scope):
        return insert_before(entry, code, needs)
    outermost = next(each for each in [last, *ancestors_of(last)] if parent_of(each) is scope)
    if any(parent_of(each) is scope for each in binding.statements):
        return insert_after(statement_of(outermost), code, needs)
    return insert_after(last, code, needs)


def outermost_modules(program: Program, caller: Site | None = None) -> list[Site]:
    """One call of each of PyTorch's modules that no other module calls."""
    modules = program.survey.get("modules", {})
    found: dict[int, Site] = {}
    waiting, seen = program.callees_of(caller), set()
    while waiting:
        if (site := waiting.pop(0)) in seen:
            continue
        seen.add(site)
        if site.key not in modules:
            waiting += program.callees_of(site)
        elif "varies" not in site.facts["does"]:
            found.setdefault(modules[site.key]["id"], site)
    return list(found.values())
