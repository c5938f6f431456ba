"""Whether code may run once and be replayed, or run in a copy of the process.

jax.jit keeps what a function read when it was traced, and a loader's worker keeps what the dataset
held when it was forked. Neither notices a later change, and what either changes is lost. A short
trial need not meet such a change, so the source is searched for one. Attributes are known by
their names alone, which refuses too much rather than too little.
"""

import ast
import re
from collections.abc import Iterable, Iterator

from .edits import Refusal
from .profile import Json
from .program import Program
from .syntax import (
    Function,
    bindings_of,
    full_name_of,
    function_at,
    home_of_name,
    imports_of,
    is_within,
    line_of,
    nodes_in,
    parent_of,
    path_of,
    place_of,
    root_of,
    scope_of,
    uses_of,
    value_bound_to,
)
from .writes import (
    attribute_in,
    changed_by,
    escapes,
    is_constructing,
    is_written_through,
    later_changes,
)

_DRAWS = ("random.", "numpy.random.")
_OUTSIDE_WORLD = ("time.", "datetime.", "secrets.", "uuid.", "logging.", "wandb.", "os.", "sys.")


def _is_own(name: ast.Name, code: list[ast.AST]) -> bool:
    """Whether the variable lives only while the code runs."""
    return any(is_within(home_of_name(name), each) for each in code)


def _is_fresh(name: ast.Name, code: list[ast.AST]) -> bool:
    """Whether its object was made by the code itself, and is no argument or part of one."""
    bindings = bindings_of(name.id, home_of_name(name))
    values = [getattr(parent_of(each), "value", None) for each in bindings]
    shared = ast.Name | ast.Attribute | ast.Subscript
    return _is_own(name, code) and all(v and not isinstance(v, shared) for v in values)


def refuse_effects(code: list[ast.AST], may_use_files_and_draw: bool = False) -> None:
    for node in (each for root in code for each in ast.walk(root)):
        if isinstance(node, ast.Global | ast.Nonlocal):
            raise Refusal(f"{place_of(node)} changes `{node.names[0]}`")
        if (target := changed_by(node)) is not None:
            root = root_of(target)
            if (
                isinstance(root, ast.Name)
                and not _is_fresh(root, code)
                and not is_constructing(target)
            ):
                raise Refusal(f"{place_of(target)} changes `{ast.unparse(target)}`")
        if isinstance(node, ast.Call) and not may_use_files_and_draw:
            name = full_name_of(node.func)
            if name.startswith(_DRAWS):
                raise Refusal(f"{place_of(node)} draws random numbers with {name}")
            is_output = name in ("print", "open", "input") or name.endswith((".info", ".warning"))
            if is_output or (name.startswith(_OUTSIDE_WORLD) and not name.startswith("os.path.")):
                raise Refusal(f"{place_of(node)} calls {name}")


def refuse_later_changes_of(
    program: Program,
    name: ast.Name,
    code: list[ast.AST],
    or_its_attributes: bool = False,
    seen: tuple[str, ...] = (),
) -> None:
    home = home_of_name(name)
    changes: list[ast.AST] = [
        each for each in bindings_of(name.id, home) if not program.is_set_up(each)
    ]
    # A closure's variables are bound anew together with the closure.
    if home not in program.entries and not isinstance(home, ast.Module):
        closure = next((each for each in code if is_within(name, each)), name)
        changes = [
            each
            for each in changes
            if scope_of(each) is not home or line_of(each) > line_of(closure)
        ]
        changes = [each for each in changes if not isinstance(each, Function)]
    for target in later_changes(program):
        root = root_of(target)
        is_same = isinstance(root, ast.Name) and root.id == name.id and home_of_name(root) is home
        is_imported = isinstance(root, ast.Name) and root.id == name.id and _is_import(root, name)
        is_modules = isinstance(home, ast.Module) and attribute_in(target) == name.id
        if (
            (is_same or is_imported) and (or_its_attributes or not attribute_in(target))
        ) or is_modules:
            changes.append(target)
    if name.id in program.survey["containers"]:
        changes += [use for use in uses_of(name.id, home) if escapes(program, use, code)]
        # It may be a view of another, or one of its items.
        for whole in filter(None, map(value_bound_to, bindings_of(name.id, home))):
            if isinstance(owner := root_of(whole), ast.Name) and owner.id not in (name.id, *seen):
                refuse_later_changes_of(program, owner, code, seen=(*seen, name.id))
    for change in changes:
        raise Refusal(f"it reads `{name.id}`, which {place_of(change)} may change during the run")


def _is_import(*names: ast.Name) -> bool:
    return any(name.id in imports_of(path_of(name)) for name in names)


def _is_called(node: ast.AST) -> bool:
    return getattr(parent_of(node), "func", None) is node


def _sets_key(program: Program, item: ast.Subscript) -> bool:
    is_named = isinstance(getattr(item.slice, "value", None), str)
    return is_named and isinstance(item.ctx, ast.Store) and not program.is_set_up(item)


def refuse_stale_reads(program: Program, code: list[ast.AST], given: Iterable[str] = ()) -> None:
    """`given` are variables that will be passed as arguments."""
    for call in program.calls_named("setattr", "exec", "globals"):
        if not program.is_set_up(call):
            raise Refusal(f"{place_of(call)} may change any variable during the run")
    for target in later_changes(program):
        if re.search(r"^vars\(|\.__dict__", ast.unparse(target)):
            raise Refusal(f"{place_of(target)} may change any attribute during the run")
    keys = {
        ast.unparse(each.slice): each
        for each in program.all(ast.Subscript)
        if _sets_key(program, each)
    }
    changed = {attribute_in(target): target for target in later_changes(program)}
    read = {each.attr for root in code for each in nodes_in(root, ast.Attribute)}
    for use in (each for name in read for each in program.references_to(name)):
        is_elsewhere = not any(is_within(use, each) for each in code)
        if (
            isinstance(use, ast.Attribute)
            and is_elsewhere
            and not _is_called(use)
            and is_written_through(use)
        ):
            changed[use.attr] = use
    for node in (each for root in code for each in nodes_in(root, ast.expr)):
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            continue
        if isinstance(node, ast.Attribute) and node.attr in changed:
            change = place_of(changed[node.attr])
            raise Refusal(f"it reads `.{node.attr}`, which {change} may change during the run")
        if isinstance(node, ast.Subscript) and (store := keys.get(ast.unparse(node.slice))):
            root = root_of(node)
            if isinstance(root, ast.Name) and root.id not in given and not _is_own(root, code):
                raise Refusal(
                    f"it reads `{ast.unparse(node)}`, which {place_of(store)} may change later"
                )
        if isinstance(node, ast.Name) and node.id not in given and not _is_own(node, code):
            refuse_later_changes_of(program, node, code)


def functions_in(reach: Json) -> Iterator[ast.AST]:
    """The user's functions that a callable can run."""
    if not reach["is_whole"]:
        raise Refusal("it holds too many objects to be searched")
    if reach["generators"]:
        raise Refusal(f"it draws from a {reach['generators'][0]} object")
    return filter(None, (function_at(*each) for each in reach["functions"]))
