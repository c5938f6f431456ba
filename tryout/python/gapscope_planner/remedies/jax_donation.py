"""Lets a jitted function reuse the memory of an argument that its result replaces."""

import ast
from collections.abc import Iterator

from ..edits import Edit, Refusal, replace_decorator, set_keyword
from ..program import Program
from ..syntax import (
    ancestors_of,
    bindings_of,
    full_name_of,
    home_of_name,
    last_name_of,
    line_of,
    nodes_in,
    parent_of,
    place_of,
    scope_of,
    statement_of,
    uses_of,
    value_bound_to,
)
from .jax_jit import is_jitted
from .remedy import Keeps, Remedy

_LARGE_BYTES = 2**19
# What these give shares no memory with their argument.
_NEW_VALUES = ("float", "int", "len", "print", "sum", "mean", "max", "min", "item", "tolist")


def _replaced_arguments(call: ast.AST) -> dict[int, ast.Name]:
    """By position, those as in `state, loss = update(state, batch)`."""
    statement = parent_of(call)
    if not isinstance(call, ast.Call) or not isinstance(statement, ast.Assign):
        return {}
    targets = {name.id for name in nodes_in(statement.targets[0], ast.Name)}
    names = [getattr(argument, "id", None) for argument in call.args]
    return {
        index: argument
        for index, argument in enumerate(call.args)
        if isinstance(argument, ast.Name)
        and argument.id in targets
        and names.count(argument.id) == 1
    }


def _is_dropped(program: Program, statement: ast.stmt) -> bool:
    """Whether it returns to callers that all ignore the result."""
    callers = [site for site in program.sites if site.definition is scope_of(statement)]
    is_ignored = all(isinstance(parent_of(site.call), ast.Expr) for site in callers)
    return isinstance(statement, ast.Return) and bool(callers) and is_ignored


def _is_consumed(program: Program, use: ast.AST) -> bool:
    statement = statement_of(use)
    for outer in ancestors_of(use):
        if isinstance(outer, ast.List | ast.Tuple | ast.Dict | ast.Set):
            return False
        if isinstance(outer, ast.BinOp | ast.Compare | ast.FormattedValue):
            return True
        if isinstance(outer, ast.Call):
            site = program.watched_calls.get(outer)
            if last_name_of(outer.func) in _NEW_VALUES or (site and is_jitted(site)):
                return True
            if last_name_of(outer.func) != "block_until_ready":
                return False
        if outer is statement:
            break
    return isinstance(statement, ast.Expr) or _is_dropped(program, statement)


def _refuse_other_holders(program: Program, name: ast.Name, calls: list[ast.AST]) -> None:
    home = home_of_name(name)
    entry = program.entries.get(home)
    for binding in bindings_of(name.id, home):
        value = value_bound_to(binding)
        if value not in calls and not (isinstance(value, ast.Call) and program.is_set_up(binding)):
            raise Refusal(f"`{name.id}` may have another name since {place_of(binding)}")
        for source in nodes_in(value, ast.Name) if value and value not in calls else []:
            later = [
                u for u in uses_of(source.id, home_of_name(source)) if not program.is_set_up(u)
            ]
            is_data = source.id in program.survey["arrays"]
            for use in later if is_data else []:
                raise Refusal(f"`{name.id}` may share memory with `{source.id}` of {place_of(use)}")
    is_last_statement = entry is not None and scope_of(name) is home
    for use in uses_of(name.id, home):
        is_after = is_last_statement and entry and line_of(use) > (entry.end_lineno or 0)
        is_after = is_after and all(line_of(use) > line_of(call) for call in calls)
        if parent_of(use) not in calls and not is_after and not _is_consumed(program, use):
            raise Refusal(f"{place_of(use)} may keep `{name.id}` beyond the next call")


def _edit_of_jit(function: ast.Name, numbers: str) -> Edit:
    bindings = bindings_of(function.id, home_of_name(function))
    statement = statement_of(bindings[0]) if len(bindings) == 1 else None
    candidates = [*getattr(statement, "decorator_list", []), getattr(statement, "value", None)]
    for index, each in enumerate(filter(None, candidates)):
        if isinstance(each, ast.Call) and "jax.jit" in map(full_name_of, [each.func, *each.args]):
            if not any("donate" in (option.arg or "") for option in each.keywords):
                return set_keyword(each, "donate_argnums", numbers)
        elif full_name_of(each) == "jax.jit" and isinstance(statement, ast.FunctionDef):
            code = f"partial({ast.unparse(each)}, donate_argnums={numbers})"
            return replace_decorator(statement, index, code, "functools.partial")
    raise Refusal(f"`{function.id}` has no single jax.jit that donates nothing yet")


def _edit_for(program: Program, function: ast.Name, positions: list[int]) -> Edit:
    calls = [parent_of(each) for each in program.references_to(function.id)]
    for call in calls:
        replaced = _replaced_arguments(call)
        for position in positions:
            if position not in replaced:
                raise Refusal(f"{place_of(call)} may use the argument again")
            _refuse_other_holders(program, replaced[position], calls)
    return _edit_of_jit(function, str(positions[0] if len(positions) == 1 else tuple(positions)))


def donated(program: Program) -> Iterator[Remedy]:
    seen = set()
    for site in filter(is_jitted, program.sites):
        function, sizes = site.call.func, site.facts["argument_bytes"]
        positions = [n for n in _replaced_arguments(site.call) if sizes[n] >= _LARGE_BYTES]
        if not positions or not isinstance(function, ast.Name) or function.id in seen:
            continue
        seen.add(function.id)
        remedy = Remedy(f"donate_argnums for {function.id}", Keeps.to_rounding, ("needless_copy",))
        remedy.at = site.call
        with remedy.unless_refused():
            remedy.edits = [_edit_for(program, function, positions)]
        if not remedy.refusal or program.profile.found(*remedy.kinds):
            yield remedy
