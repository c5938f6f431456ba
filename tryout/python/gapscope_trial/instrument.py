"""Adds the observer's calls to a syntax tree. Every line keeps its number."""

import ast

from .order import ORDER, VARIANT

_OBSERVER = "__gapscope__"


def _ask(method: str, key: str, *values: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(_OBSERVER, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(key), *values], [])


def _around(method: str, key: str, value: ast.expr) -> ast.Call:
    return ast.copy_location(_ask(method, key, value), value)


class _Surveyed(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self.path = path
        self.spans = VARIANT["surveyed"].get(path, [])

    def is_wanted(self, node: ast.expr | ast.stmt) -> bool:
        return any(first <= node.lineno <= last for first, last in self.spans)

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        if self.is_wanted(node):
            site = f"{self.path}:{node.end_lineno}:{node.end_col_offset}"
            node.func = _around("callee", site, node.func)
        return node

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if self.is_wanted(node):
            node.value = _around("assigned", f"{self.path}:{node.lineno}", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        return self.visit_Assign(node)


class _Watched(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        # Numba, for one, could not compile our calls.
        is_compiled = any("jit" in ast.unparse(each) for each in node.decorator_list)
        return node if is_compiled else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        name = getattr(node.func, "attr", getattr(node.func, "id", None))
        label = VARIANT["watched"].get(name)
        return _around("returned", label, node) if label else node


def instrument(tree: ast.Module, path: str) -> ast.Module:
    if ORDER["mode"] == "survey":
        _Surveyed(path).visit(tree)
    elif ORDER["mode"] == "check" and path in VARIANT["users_files"]:
        _Watched().visit(tree)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.For | ast.While) and [path, node.lineno] in VARIANT["loops"]:
            step = ast.Expr(_ask("step", f"{path}:{node.lineno}"))
            node.body.insert(0, ast.copy_location(step, node.body[0]))
    # Behind the docstring and the imports from __future__, which must come first.
    futures = sum(getattr(each, "module", None) == "__future__" for each in tree.body)
    importing = ast.Import([ast.alias(f"{__package__}.observer", _OBSERVER)])
    tree.body.insert(futures + (ast.get_docstring(tree) is not None), importing)
    return ast.fix_missing_locations(tree)
