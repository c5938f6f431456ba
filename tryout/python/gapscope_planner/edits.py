"""Changes to the source, made with LibCST so that comments and layout survive."""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from .syntax import (
    bindings_of,
    bytes_of,
    home_of_name,
    imports_of,
    last_name_of,
    nodes_in,
    parent_of,
    path_of,
    place_of,
    tree_of,
)


class Refusal(Exception):
    """Why a change is not made, as a clause for the user."""


@dataclass(frozen=True)
class Edit:
    """Of one call or statement. `change` gets its node, and may give a statement's successors."""

    at: ast.Call | ast.stmt
    change: Callable[[Any], Any]
    # The imports that the new code needs, with spaces between.
    needs: str = ""
    # Those that leave the statement's own node come first.
    splits: bool = False


_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def _with_keyword(call: cst.Call, name: str, value: cst.BaseExpression) -> cst.Call:
    arguments = list(call.args)
    for index, argument in enumerate(arguments):
        if argument.keyword and argument.keyword.value == name:
            arguments[index] = argument.with_changes(value=value)
            return call.with_changes(args=arguments)
    added = cst.Arg(value, cst.Name(name), _TIGHT)
    if not arguments:
        return call.with_changes(args=[added])
    # The new last argument takes over the old one's ending, and that one its neighbours' comma.
    last = arguments.pop()
    if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
        last = last.with_deep_changes(last.value, lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    space: Any = cst.SimpleWhitespace(" ")
    if arguments and isinstance(arguments[-1].comma, cst.Comma):
        space = arguments[-1].comma.whitespace_after
    elif isinstance(last.comma, cst.Comma):
        space = call.whitespace_before_args
    has_comma = isinstance(last.comma, cst.Comma)
    ending: Any = getattr(last.comma, "whitespace_after", last.whitespace_after_arg)
    if isinstance(space, cst.ParenthesizedWhitespace):
        # Each comment stays behind the argument that it was behind.
        comment = getattr(ending, "first_line", cst.TrailingWhitespace())
        space = space.with_changes(first_line=comment, empty_lines=[])
        if isinstance(ending, cst.ParenthesizedWhitespace):
            ending = ending.with_changes(first_line=cst.TrailingWhitespace())
    if has_comma:
        added = added.with_changes(comma=cst.Comma(whitespace_after=ending))
    else:
        added = added.with_changes(whitespace_after_arg=ending)
    last = last.with_changes(
        comma=cst.Comma(whitespace_after=space), whitespace_after_arg=cst.SimpleWhitespace("")
    )
    return call.with_changes(args=[*arguments, last, added])


def _may_hold(options: ast.expr, key: str) -> bool:
    """Unless it is a variable that only literals fill, in a file that never spells the key."""
    if not isinstance(options, ast.Name):
        return True
    tree = tree_of(path_of(options))
    if any(
        key in (getattr(each, "value", None), getattr(each, "arg", None)) for each in ast.walk(tree)
    ):
        return True
    for binding in bindings_of(options.id, home_of_name(options)):
        value = getattr(parent_of(binding), "value", None)
        if not isinstance(value, ast.Dict) and last_name_of(getattr(value, "func", tree)) != "dict":
            return True
    return False


def set_keyword(call: ast.Call, name: str, code: str) -> Edit:
    if any(each.arg is None and _may_hold(each.value, name) for each in call.keywords):
        raise Refusal(f"{place_of(call)} takes options from **, which may hold {name}")
    return Edit(call, lambda node: _with_keyword(node, name, cst.parse_expression(code)))


def set_argument(call: ast.Call, index: int, code: str) -> Edit:
    def change(node: cst.Call) -> cst.Call:
        arguments = list(node.args)
        arguments[index] = arguments[index].with_changes(value=cst.parse_expression(code))
        return node.with_changes(args=arguments)

    return Edit(call, change)


def set_callee(call: ast.Call, code: str, needs: str = "") -> Edit:
    return Edit(call, lambda node: node.with_changes(func=cst.parse_expression(code)), needs)


def replace_call(call: ast.Call, code: str, needs: str = "") -> Edit:
    return Edit(call, lambda _: cst.parse_expression(code), needs)


def rename_method(call: ast.Call, name: str) -> Edit:
    return Edit(call, lambda node: node.with_deep_changes(node.func, attr=cst.Name(name)))


def change_value(statement: ast.Assign, change: Callable[[Any], Any], needs: str = "") -> Edit:
    def change_line(line: Any) -> Any:
        return line.with_deep_changes(line.body[0], value=change(line.body[0].value))

    return Edit(statement, change_line, needs)


def set_value(statement: ast.Assign, code: str) -> Edit:
    return change_value(statement, lambda _: cst.parse_expression(code))


def pass_value_to(statement: ast.Assign, call: str, needs: str) -> Edit:
    """The value becomes the first argument of `call`."""
    outer = cst.ensure_type(cst.parse_expression(call), cst.Call)
    return change_value(
        statement, lambda value: outer.with_changes(args=[cst.Arg(value), *outer.args]), needs
    )


def decorate(function: ast.FunctionDef, code: str, needs: str) -> Edit:
    def change(node: cst.FunctionDef) -> cst.FunctionDef:
        return node.with_changes(
            decorators=[*node.decorators, cst.Decorator(cst.parse_expression(code))]
        )

    return Edit(function, change, needs)


def replace_decorator(function: ast.FunctionDef, index: int, code: str, needs: str) -> Edit:
    def change(node: cst.FunctionDef) -> cst.CSTNode:
        return node.with_deep_changes(node.decorators[index], decorator=cst.parse_expression(code))

    return Edit(function, change, needs)


def _parsed(code: str) -> Any:
    """`code` is indented by four spaces, and takes on the file's own indentation."""
    (statement,) = cst.parse_module(code).body
    return statement


def insert_before(statement: ast.stmt, code: str, needs: str = "") -> Edit:
    def change(node: Any) -> list[Any]:
        added = _parsed(code)
        comments = [n for n, line in enumerate(node.leading_lines) if line.comment]
        split = comments[0] if comments else len(node.leading_lines)
        blank, kept = node.leading_lines[:split], node.leading_lines[split:]
        if isinstance(added, cst.FunctionDef) or isinstance(node, cst.FunctionDef | cst.ClassDef):
            gap = [cst.EmptyLine(indent=False)] * (1 if statement.col_offset else 2)
            is_first = statement.col_offset > 0 and not blank and _is_first(statement)
            blank, kept = [] if is_first else gap, [*gap, *kept]
        return [added.with_changes(leading_lines=blank), node.with_changes(leading_lines=kept)]

    return Edit(statement, change, needs, splits=True)


def _is_first(statement: ast.stmt) -> bool:
    return bool(getattr(parent_of(statement), "body", [None])[0] is statement)


def insert_after(statement: ast.stmt, code: str, needs: str = "") -> Edit:
    return Edit(statement, lambda node: [node, _parsed(code)], needs, splits=True)


def replace_statements(statements: Sequence[ast.stmt], code: str, needs: str = "") -> list[Edit]:
    def change(node: Any) -> Any:
        blank = [line for line in node.leading_lines if not line.comment]
        return _parsed(code).with_changes(leading_lines=blank)

    removals = [Edit(each, lambda _: [], splits=True) for each in statements[1:]]
    return [Edit(statements[0], change, needs), *removals]


def put_under(statement: ast.stmt, context: str, needs: str) -> Edit:
    def change(node: Any) -> cst.With:
        body = cst.IndentedBlock([node.with_changes(leading_lines=[])])
        item = cst.WithItem(cst.parse_expression(context))
        return cst.With([item], body, leading_lines=node.leading_lines)

    return Edit(statement, change, needs)


def _import_of(module: str, tree: ast.Module) -> Edit | None:
    """`module` may be "functools.partial", for a from-import."""
    package, _, member = module.partition(".")
    name = member or package
    imports: list[ast.stmt] = [n for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom)]
    bound = bindings_of(name, tree)
    if bound and imports_of(path_of(tree)).get(name) == module:
        return None
    if bound or not imports:
        raise Refusal(f"{module} cannot be imported under its name in {path_of(tree)}")
    code = f"from {package} import {member}" if member else f"import {package}"

    def package_of(node: ast.stmt) -> str:
        first = getattr(node, "module", None) or nodes_in(node, ast.alias)[0].name
        return str(first).partition(".")[0]

    def rank_of(name: str, is_from: bool) -> tuple[bool, bool, bool, str]:
        return name != "__future__", name not in sys.stdlib_module_names, is_from, name

    own = rank_of(package, bool(member))
    ranks = [rank_of(package_of(each), isinstance(each, ast.ImportFrom)) for each in imports]
    following = next((n for n, rank in enumerate(ranks) if rank >= own), len(imports))
    if following > 0 and (following == len(imports) or ranks[following - 1][:2] == own[:2]):
        return insert_after(imports[following - 1], code)
    edit = insert_before(imports[following], code)
    if ranks[following][:2] == own[:2]:
        return edit

    def in_own_paragraph(node: Any) -> list[Any]:
        added, node = edit.change(node)
        return [added, node.with_changes(leading_lines=[cst.EmptyLine(), *node.leading_lines])]

    return Edit(edit.at, in_own_paragraph, splits=True)


class _Editor(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, module: cst.Module, edits: Iterable[Edit]) -> None:
        super().__init__()
        self.lines = module.code.replace("\r\n", "\n").split("\n")
        self.waiting: dict[tuple[int, ...], list[Edit]] = defaultdict(list)
        for edit in sorted(edits, key=lambda each: each.splits):
            at = edit.at
            is_call = isinstance(at, ast.Call)
            key = (at.end_lineno or 0, at.end_col_offset or 0) if is_call else (at.lineno,)
            self.waiting[key].append(edit)

    def on_leave(self, original: Any, updated: Any) -> Any:
        if isinstance(original, cst.Call):
            end = self.get_metadata(PositionProvider, original).end
            column = len(self.lines[end.line - 1][: end.column].encode())
            for edit in self.waiting.pop((end.line, column), []):
                updated = edit.change(updated)
        is_line = isinstance(original, cst.SimpleStatementLine) and len(original.body) == 1
        if not is_line and not isinstance(original, cst.BaseCompoundStatement):
            return updated
        start = self.get_metadata(PositionProvider, original).start
        edits = self.waiting.get((start.line,), [])
        if not edits or any(edit.at.col_offset != start.column for edit in edits):
            return updated
        before, after = [], []
        for edit in self.waiting.pop((start.line,)):
            changed = edit.change(updated)
            if not edit.splits:
                updated = changed
            elif not changed:
                return cst.RemoveFromParent()
            elif changed[0] is updated:
                after.append(changed[1])
            else:
                before.append(changed[0])
                updated = changed[1]
        return cst.FlattenSentinel([*before, updated, *after])


def edited(edits: Iterable[Edit]) -> dict[str, bytes]:
    """The new contents of each file."""
    by_path: dict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_path[path_of(edit.at)].append(edit)
    contents = {}
    for path, own in by_path.items():
        needed = sorted({module for edit in own for module in edit.needs.split()})
        imports = filter(None, (_import_of(each, tree_of(path)) for each in needed))
        wrapper = MetadataWrapper(cst.parse_module(bytes_of(path)), unsafe_skip_copy=True)
        editor = _Editor(wrapper.module, [*own, *imports])
        contents[path] = wrapper.visit(editor).bytes
        ast.parse(contents[path], path)
        for left in editor.waiting.values():
            raise Refusal(f"{place_of(left[0].at)} has several statements on one line")
    return contents
