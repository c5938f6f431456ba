"""Questions about the user's source. They go to Python's own tree, which is far quicker to walk."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Scope = Function | ast.Module
Loop = ast.For | ast.While

_parents: dict[ast.AST, ast.AST] = {}
_paths: dict[ast.AST, str] = {}


@cache
def bytes_of(path: str) -> bytes:
    return Path(path).read_bytes()


@cache
def tree_of(path: str) -> ast.Module:
    tree = ast.parse(bytes_of(path), path)
    _paths[tree] = path
    for node in ast.walk(tree):
        _parents.update((child, node) for child in ast.iter_child_nodes(node))
    return tree


def parent_of(node: ast.AST) -> ast.AST:
    return _parents[node]


def ancestors_of(node: ast.AST) -> Iterator[ast.AST]:
    while node in _parents:
        node = _parents[node]
        yield node


def path_of(node: ast.AST) -> str:
    return _paths[[node, *ancestors_of(node)][-1]]


def line_of(node: ast.AST) -> int:
    return int(getattr(node, "lineno", 0))


def lines_of(node: ast.AST) -> range:
    return range(line_of(node), getattr(node, "end_lineno", 0) + 1)


def place_of(node: ast.AST) -> str:
    return f"{Path(path_of(node)).name}:{line_of(node)}"


def text_of(node: ast.AST) -> str:
    """As the user spelt it."""
    return ast.get_source_segment(decode_source(bytes_of(path_of(node))), node) or ast.unparse(node)


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    return node is outer or outer in ancestors_of(node)


def nodes_in(root: ast.AST, kind: type[Node]) -> list[Node]:
    return [node for node in ast.walk(root) if isinstance(node, kind)]


def scope_of(node: ast.AST) -> Scope:
    return next(each for each in ancestors_of(node) if isinstance(each, Scope))


def statement_of(node: ast.AST) -> ast.stmt:
    return next(each for each in [node, *ancestors_of(node)] if isinstance(each, ast.stmt))


def loops_around(node: ast.AST) -> list[Loop]:
    """Those of its own function, the outermost first. A loop lies in itself."""
    loops: list[Loop] = []
    for each in [node, *ancestors_of(node)]:
        if isinstance(each, Scope) and each is not node:
            break
        if isinstance(each, Loop):
            loops.insert(0, each)
    return loops


@cache
def statement_at(path: str, line: int) -> ast.stmt | None:
    """The innermost one that covers the line."""
    covering = [node for node in nodes_in(tree_of(path), ast.stmt) if line in lines_of(node)]
    return covering[-1] if covering else None


def function_at(path: str, first_line: int) -> Function | None:
    """By its code's first line, which is that of its first decorator."""
    for node in ast.walk(tree_of(path)):
        if isinstance(node, Function):
            first = [*getattr(node, "decorator_list", []), node][0]
            if line_of(first) == first_line:
                return node
    return None


@cache
def _own_nodes(scope: Scope) -> list[ast.AST]:
    found, waiting = [], list(ast.iter_child_nodes(scope))
    while waiting:
        found.append(node := waiting.pop())
        if not isinstance(node, Function | ast.ClassDef):
            waiting += ast.iter_child_nodes(node)
    return found


def name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            return name
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.alias(name=name, asname=alias):
            return alias or name.partition(".")[0]
    return None


@cache
def home_of(name: str, scope: Scope) -> Scope:
    """The scope whose variable a name means in `scope`."""
    if isinstance(scope, ast.Module):
        return scope
    own = _own_nodes(scope)
    if any(isinstance(node, ast.Global) and name in node.names for node in own):
        return tree_of(path_of(scope))
    is_outer = any(isinstance(node, ast.Nonlocal) and name in node.names for node in own)
    if not is_outer and any(name_bound_by(node) == name for node in own):
        return scope
    return home_of(name, scope_of(scope))


def home_of_name(node: ast.Name) -> Scope:
    return home_of(node.id, scope_of(node))


@cache
def mentions_of(name: str, home: Scope) -> list[ast.AST]:
    """Every binding and use of that variable, in the order of the source."""
    found = [
        node
        for node in ast.walk(home)
        if node is not home
        and name in (name_bound_by(node), getattr(node, "id", None))
        and not isinstance(parent_of(node), ast.ClassDef)
        and home_of(name, scope_of(node)) is home
    ]
    return sorted(found, key=line_of)


def bindings_of(name: str, home: Scope) -> list[ast.AST]:
    return [node for node in mentions_of(name, home) if name_bound_by(node)]


def uses_of(name: str, home: Scope) -> list[ast.AST]:
    return [node for node in mentions_of(name, home) if not name_bound_by(node)]


@cache
def imports_of(path: str) -> dict[str, str]:
    """For each imported name, its full one."""
    full: dict[str, str] = {}
    for node in ast.walk(tree_of(path)):
        if isinstance(node, ast.Import):
            for each in node.names:
                package = each.name.partition(".")[0]
                full[each.asname or package] = each.name if each.asname else package
        elif isinstance(node, ast.ImportFrom):
            full |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
    return full


def full_name_of(node: ast.AST) -> str:
    """ "torch.optim.Adam" for `optim.Adam`; for what is no dotted name, its end, as ".step"."""
    match node:
        case ast.Name(id=name):
            return imports_of(path_of(node)).get(name, name)
        case ast.Attribute(value=owner, attr=name):
            return f"{full_name_of(owner)}.{name}"
    return ""


def last_name_of(node: ast.AST) -> str:
    return str(getattr(node, "attr", getattr(node, "id", "")))


def own_name_of(node: ast.AST) -> str:
    """As `last_name_of`, but what `import ... as` has renamed has its own name."""
    return full_name_of(node).rpartition(".")[2]


def value_bound_to(name: ast.AST) -> ast.expr | None:
    """Also in `a, b = x, y`."""
    parent = parent_of(name)
    if isinstance(parent, ast.Tuple):
        whole = value_bound_to(parent)
        if isinstance(whole, ast.Tuple) and len(whole.elts) == len(parent.elts):
            return next(v for t, v in zip(parent.elts, whole.elts, strict=True) if t is name)
        return whole
    return getattr(parent, "value", None)


def targets_of(statement: ast.stmt) -> list[ast.expr]:
    if isinstance(statement, ast.AugAssign):
        return [statement.target]
    return statement.targets if isinstance(statement, ast.Assign) else []


def root_of(node: ast.expr) -> ast.expr:
    """`a` for `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return node


def keyword_of(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def is_constant(node: ast.AST | None, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value == value
