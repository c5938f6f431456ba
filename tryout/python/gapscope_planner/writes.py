"""What the source writes to after its set-up, directly or under another name."""

import ast
import itertools
from functools import cache, partial

from .program import Program
from .syntax import (
    ancestors_of,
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
    root_of,
    scope_of,
)

_CHANGING_METHODS = (
    *("append", "appendleft", "extend", "insert", "pop", "popleft", "popitem", "remove", "discard"),
    *("clear", "update", "setdefault", "add", "sort", "reverse", "fill", "put", "resize", "rotate"),
    *("write", "writerow", "seek"),
)
# These change their first argument.
_CHANGING_FUNCTIONS = ("shuffle", "copyto", "fill_diagonal", "next", "heappush", "heappop")
_VIEWS = ("values", "items", "get", "ravel", "reshape", "view")
_READING_PACKAGES = ("numpy.", "jax.", "math.", "optax.", "torch.")
_READING_BUILTINS = (
    *("len", "print", "float", "int", "sum", "min", "max", "list", "tuple", "dict", "sorted"),
    *("zip", "enumerate", "str", "repr", "range"),
)


def changed_by(node: ast.AST) -> ast.expr | None:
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
    changed = [root_of(each) for each in filter(None, map(changed_by, ast.walk(statement)))]
    bound = filter(None, map(name_bound_by, ast.walk(statement)))
    return {*map(last_name_of, changed), *bound}


def attribute_in(target: ast.expr) -> str:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target.attr if isinstance(target, ast.Attribute) else ""


def is_constructing(target: ast.expr) -> bool:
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
    targets = filter(None, map(changed_by, program.all(ast.AST)))
    return [
        each
        for each in targets
        if not (program.is_set_up(each) or is_constructing(each) or _is_of_parameter(each))
    ]


def _whole_or_part(use: ast.AST) -> ast.AST:
    """The largest expression that is the container, a part of it, or a literal that holds it."""
    while True:
        parent = parent_of(use)
        is_part = isinstance(parent, ast.Subscript | ast.Attribute) and parent.value is use
        is_items = getattr(parent, "func", None) is use and last_name_of(use) in _VIEWS
        is_item = isinstance(parent, ast.List | ast.Tuple | ast.Dict)
        if not (is_part or is_items or is_item):
            return use
        use = parent


def _changes_arguments(function: ast.AST) -> bool:
    parameters = {each.arg for each in nodes_in(function, ast.arg)}
    updated = {last_name_of(each.target) for each in nodes_in(function, ast.AugAssign)}
    return bool(parameters & updated) or any(map(changed_by, ast.walk(function)))


def is_written_to(name: ast.AST) -> bool:
    """Whether anything is changed through a variable."""
    if not isinstance(name, ast.Name):
        return not isinstance(name, ast.Tuple | ast.expr_context)
    for mention in mentions_of(name.id, home_of_name(name)):
        whole = _whole_or_part(mention)
        around = [
            *itertools.takewhile(partial(is_within, outer=parent_of(whole)), ancestors_of(mention))
        ]
        changes = [root_of(target) for target in filter(None, map(changed_by, around))]
        if mention in changes or getattr(parent_of(mention), "target", None) is mention is not name:
            return True
    return False


def is_written_through(use: ast.AST) -> bool:
    """Whether the value, or a part of it, goes into a variable through which it is changed."""
    value = _whole_or_part(use)
    match parent_of(value):
        case ast.For(target=target, iter=given) | ast.Assign(targets=[target], value=given):
            return given is value and any(map(is_written_to, ast.walk(target)))
    return False


def _keeps_and_changes(program: Program, call: ast.Call) -> bool:
    """Whether it makes an object of the user's, of whose attributes one is changed later."""
    classes = [each for each in program.all(ast.ClassDef) if each.name == last_name_of(call.func)]
    return any(is_within(change, each) for change in later_changes(program) for each in classes)


def escapes(program: Program, use: ast.AST, code: list[ast.AST]) -> bool:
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
        return _keeps_and_changes(program, parent) if program.is_set_up(use) else not is_read_only
    return is_written_through(use) or (isinstance(parent, ast.Assign) and parent.value is use)
