"""Whether code may run once and be replayed, or run in a copy of the process.

jax.jit keeps what a function read when it was traced, and a loader's worker keeps what the dataset
held when it was forked. Neither notices a later change, and what either changes is lost. A short
trial need not meet such a change, so the source is searched for one. Attributes are known by
their names alone, which refuses too much rather than too little.
"""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from .edits import Refusal
from .profile import Json
from .program import Program
from .syntax import (
    Function,
    ancestors_of,
    bindings_of,
    full_name_of,
    function_at,
    home_of_name,
    imports_of,
    is_within,
    last_name_of,
    loops_around,
    mentions_of,
    name_bound_by,
    nodes_in,
    parent_of,
    path_of,
    place_of,
    root_of,
    scope_of,
    uses_of,
)

_CHANGING_METHODS = (
    *("append", "appendleft", "extend", "insert", "pop", "popleft", "popitem", "remove", "discard"),
    *("clear", "update", "setdefault", "add", "sort", "reverse", "fill", "put", "resize", "rotate"),
    *("write", "writerow", "seek"),
)
# These change their first argument.
_CHANGING_FUNCTIONS = (
    "shuffle",
    "copyto",
    "fill_diagonal",
    "putmask",
    "next",
    "heappush",
    "heappop",
)
_VIEWS = ("values", "items", "get", "ravel", "reshape", "view")
_DRAWS = ("random.", "numpy.random.")
_OUTSIDE_WORLD = ("time.", "datetime.", "secrets.", "uuid.", "logging.", "wandb.", "os.", "sys.")
_READING_PACKAGES = ("numpy.", "jax.", "math.", "optax.", "torch.")
_READING_BUILTINS = (
    *("len", "print", "float", "int", "sum", "min", "max", "list", "tuple", "dict", "sorted"),
    *("zip", "enumerate", "str", "repr", "range"),
)


def _changed_by(node: ast.AST) -> ast.expr | None:
    """The object or attribute that a node writes to, other than by binding a name."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return node
        case ast.Subscript(value=value, ctx=ast.Store() | ast.Del()):
            return value
        case ast.keyword(arg="out", value=value):
            return value
        case ast.Call(func=function, args=[first, *_]) if (
            last_name_of(function) in _CHANGING_FUNCTIONS
        ):
            return first
        case ast.Call(func=ast.Attribute(value=value, attr=method)):
            is_in_place = method.endswith("_") and not method.endswith("__")
            # jnp.add(), x.at[i].add() and Optax's update() return something new.
            is_pure = ".at[" in ast.unparse(value) or (
                method in ("add", "update", "sort", "clear", "put")
                and not isinstance(parent_of(node), ast.Expr)
            )
            if (is_in_place or method in _CHANGING_METHODS) and not is_pure:
                return None if last_name_of(value) in imports_of(path_of(node)) else value
    return None


def names_changed_by(statement: ast.stmt) -> set[str]:
    changed = [root_of(each) for each in filter(None, map(_changed_by, ast.walk(statement)))]
    bound = filter(None, map(name_bound_by, ast.walk(statement)))
    return {*map(last_name_of, changed), *bound}


def _attribute_in(target: ast.expr) -> str:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target.attr if isinstance(target, ast.Attribute) else ""


def _is_constructing(target: ast.expr) -> bool:
    """Flax's modules are made in `setup`."""
    method = getattr(scope_of(target), "name", "")
    return (
        method in ("__init__", "__post_init__", "setup") and last_name_of(root_of(target)) == "self"
    )


def _is_of_parameter(target: ast.expr) -> bool:
    """As `p.data`, in a loop over a model's parameters."""
    root = root_of(target)
    loops = [each for each in loops_around(target) if isinstance(each, ast.For)]
    return any(
        "parameters()" in ast.unparse(loop.iter)
        and last_name_of(root) in map(last_name_of, ast.walk(loop.target))
        for loop in loops
    )


@cache
def later_changes(program: Program) -> list[ast.expr]:
    targets = filter(None, map(_changed_by, program.all(ast.AST)))
    return [
        each
        for each in targets
        if not (program.is_set_up(each) or _is_constructing(each) or _is_of_parameter(each))
    ]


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
        if (target := _changed_by(node)) is not None:
            root = root_of(target)
            if (
                isinstance(root, ast.Name)
                and not _is_fresh(root, code)
                and not _is_constructing(target)
            ):
                raise Refusal(f"{place_of(target)} changes `{ast.unparse(target)}`")
        if isinstance(node, ast.Call) and not may_use_files_and_draw:
            name = full_name_of(node.func)
            if name.startswith(_DRAWS):
                raise Refusal(f"{place_of(node)} draws random numbers with {name}")
            is_output = name in ("print", "open", "input") or name.endswith((".info", ".warning"))
            if is_output or (name.startswith(_OUTSIDE_WORLD) and not name.startswith("os.path.")):
                raise Refusal(f"{place_of(node)} calls {name}")


def _whole_or_part(use: ast.AST) -> ast.AST:
    """The largest expression that is still the container, or a view of it or an item."""
    while True:
        parent = parent_of(use)
        is_part = isinstance(parent, ast.Subscript | ast.Attribute) and parent.value is use
        is_items = getattr(parent, "func", None) is use and last_name_of(use) in _VIEWS
        if not (is_part or is_items):
            return use
        use = parent


def _changes_arguments(function: ast.AST) -> bool:
    parameters = {each.arg for each in nodes_in(function, ast.arg)}
    updated = {last_name_of(each.target) for each in nodes_in(function, ast.AugAssign)}
    return bool(parameters & updated) or any(map(_changed_by, ast.walk(function)))


def is_written_to(name: ast.AST) -> bool:
    """Whether anything is changed through a variable."""
    if not isinstance(name, ast.Name):
        return not isinstance(name, ast.Tuple | ast.expr_context)
    for mention in mentions_of(name.id, home_of_name(name)):
        whole = _whole_or_part(mention)
        around = [
            *itertools.takewhile(partial(is_within, outer=parent_of(whole)), ancestors_of(mention))
        ]
        changes = [root_of(target) for target in filter(None, map(_changed_by, around))]
        if mention in changes or getattr(parent_of(mention), "target", None) is mention is not name:
            return True
    return False


def _escapes(program: Program, use: ast.AST, code: list[ast.AST]) -> bool:
    """Whether a container gets another name, under which it could be changed unseen."""
    if any(is_within(use, each) for each in code):
        return False
    value = _whole_or_part(use)
    parent = parent_of(value)
    parent = parent_of(parent) if isinstance(parent, ast.keyword) else parent
    if isinstance(parent, ast.Call) and parent.func is not value:
        name = full_name_of(parent.func)
        is_for_its_effect = isinstance(parent_of(parent), ast.Expr) and name.startswith("numpy.")
        if name in _READING_BUILTINS or name.startswith(_READING_PACKAGES):
            return is_for_its_effect and "save" not in name and not program.is_set_up(use)
        site = program.watched_calls.get(parent)
        callees = [function_at(*each) for each in site.facts["reach"]["functions"]] if site else []
        is_read_only = site is not None and not any(map(_changes_arguments, filter(None, callees)))
        return not is_read_only and not program.is_set_up(use)
    if isinstance(parent, ast.For) and parent.iter is value:
        return any(map(is_written_to, ast.walk(parent.target)))
    if isinstance(parent, ast.Assign) and parent.value is value:
        return value is use or any(map(is_written_to, ast.walk(parent.targets[0])))
    return False


def refuse_later_changes_of(
    program: Program, name: ast.Name, code: list[ast.AST], or_its_attributes: bool = False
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
            if scope_of(each) is not home or getattr(each, "lineno", 0) > getattr(closure, "lineno")  # noqa: B009
        ]
        changes = [each for each in changes if not isinstance(each, Function)]
    for target in later_changes(program):
        root = root_of(target)
        is_same = isinstance(root, ast.Name) and root.id == name.id and home_of_name(root) is home
        is_imported = isinstance(root, ast.Name) and root.id == name.id and _is_import(root, name)
        is_modules = isinstance(home, ast.Module) and _attribute_in(target) == name.id
        if (
            (is_same or is_imported) and (or_its_attributes or not _attribute_in(target))
        ) or is_modules:
            changes.append(target)
    if name.id in program.survey["containers"]:
        changes += [use for use in uses_of(name.id, home) if _escapes(program, use, code)]
    for change in changes:
        raise Refusal(f"it reads `{name.id}`, which {place_of(change)} may change during the run")


def _is_import(*names: ast.Name) -> bool:
    return any(name.id in imports_of(path_of(name)) for name in names)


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
    changed = {_attribute_in(target): target for target in later_changes(program)}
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
