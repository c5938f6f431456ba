"""Chooses what to hand to a compiler: the outermost busy calls that it can take."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field

from ..edits import Edit, Refusal, decorate, pass_value_to, set_callee
from ..program import Program, Site
from ..syntax import (
    bindings_of,
    function_at,
    home_of_name,
    imports_of,
    last_name_of,
    path_of,
    root_of,
    scope_of,
    statement_of,
)
from .bindings import Binding, binding_of, once_set_up
from .blocks import Block, free_name
from .remedy import Keeps, Remedy

_BUSY_CALL = 0.08


@dataclass
class Target:
    name: str
    edits: list[Edit]
    site: Site | None = None
    watched: dict[str, str] = field(default_factory=dict)

    def is_same_as(self, other: "Target") -> bool:
        return self.name == other.name and self.edits[0].at is other.edits[0].at


@dataclass
class Choice:
    targets: list[Target] = field(default_factory=list)
    # With the busiest first.
    refusals: list[tuple[Site, str]] = field(default_factory=list)

    def below(
        self, program: Program, caller: Site | None, target_for: Callable[[Site], Target | None]
    ) -> None:
        """`target_for` gives None for a call that the compiler has no business with."""
        waiting, seen = program.callees_of(caller), set()
        while waiting:
            if (site := waiting.pop(0)) in seen or site.share < _BUSY_CALL:
                continue
            seen.add(site)
            try:
                target = target_for(site)
            except Refusal as refusal:
                target = None
                self.refusals.append((site, str(refusal)))
            if target is None:
                waiting += program.callees_of(site)
            elif all(not target.is_same_as(other) for other in self.targets):
                self.targets.append(target)


def _twin_of_method(program: Program, site: Site, function: str, options: str) -> Target:
    """`model.apply(...)` gets a compiled twin, which only this line calls."""
    owner, method = root_of(site.call.func), ast.unparse(site.call.func)
    twin = free_name(path_of(site.call), method.replace(".", "_"))
    if not isinstance(owner, ast.Name) or not twin.isidentifier():
        raise Refusal("it has no name")
    found = bindings_of(owner.id, home_of_name(owner))
    if not found or not all(isinstance(n, ast.Name) and program.is_set_up(n) for n in found):
        raise Refusal(f"`{owner.id}` is not assigned once and for all before the steps")
    code = f"{twin} = {function}({', '.join(filter(None, [method, options]))})"
    binding = Binding(owner.id, tuple(map(statement_of, found)))
    edit = once_set_up(program, binding, code, function.partition(".")[0])
    name = last_name_of(site.call.func)
    return Target(method, [edit, set_callee(site.call, twin)], site, {name: name, twin: name})


def wrapped(program: Program, site: Site, function: str, options: str = "") -> Target:
    """By a decorator if its file uses the framework, and else where it is assigned."""
    package = function.partition(".")[0]
    name = last_name_of(site.call.func)
    definition = site.definition
    if isinstance(definition, ast.FunctionDef) and program.is_editable(definition):
        packages = {each.partition(".")[0] for each in imports_of(path_of(definition)).values()}
        if package in packages:
            edit = decorate(definition, f"{function}({options})" if options else function, package)
            return Target(definition.name, [edit], site, {name: name})
    if isinstance(site.call.func, ast.Attribute) and site.facts["type"] == "builtins.method":
        return _twin_of_method(program, site, function, options)
    binding = binding_of(program, site)
    edit = pass_value_to(binding.assignment, f"{function}({options})", package)
    return Target(binding.name, [edit], site, {name: name})


def remedy_of(compiler: str, targets: list[Target], kinds: tuple[str, ...]) -> Remedy:
    names = ", ".join(dict.fromkeys(target.name for target in targets))
    remedy = Remedy(f"{compiler} of {names}", Keeps.to_rounding, kinds, group=compiler)
    for target in targets:
        remedy.edits += target.edits
        remedy.watched |= target.watched
    return remedy


def refused(compiler: str, site: Site, reason: str, kinds: tuple[str, ...]) -> Remedy:
    name = getattr(site.definition, "name", ast.unparse(site.call.func))
    at = site.definition or site.call
    return Remedy(f"{compiler} of {name}", Keeps.to_rounding, kinds, at, refusal=reason)


def with_blocks(
    program: Program, targets: list[Target], blocks: list[tuple[Block, Target]]
) -> list[Target]:
    """A block replaces the calls in it, unless it is itself within one that is compiled."""
    compiled = {
        function_at(*at)
        for target in targets
        if target.site
        for at in target.site.facts["reach"]["functions"]
    }
    for block, whole in sorted(blocks, key=lambda each: -each[0].share)[:1]:
        inner = [each for each in targets if each.site and block.holds(each.site.call)]
        is_all_calls = sum(each.site.share for each in inner if each.site) >= 0.9 * block.share
        is_one_call = len(inner) == 1 and is_all_calls and len(block.statements) == 1
        if scope_of(block.statements[0]) not in compiled and not is_one_call:
            return [whole, *(each for each in targets if each not in inner)]
    return targets
