"""Makes a function of statements in a loop's body, so that they can be compiled."""

import ast
import itertools
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import decode_source

from ..edits import Edit, insert_before, replace_statements
from ..program import Program
from ..syntax import (
    bindings_of,
    bytes_of,
    home_of,
    home_of_name,
    is_within,
    lines_of,
    loops_around,
    mentions_of,
    nodes_in,
    parent_of,
    path_of,
    scope_of,
    statement_of,
    targets_of,
    tree_of,
)

_BUSY_BLOCK = 0.2


@dataclass
class Block:
    statements: list[ast.stmt]
    share: float

    def holds(self, node: ast.AST) -> bool:
        return any(is_within(node, each) for each in self.statements)

    def assigned(self) -> list[str]:
        targets = [
            name
            for each in self.statements
            for target in targets_of(each)
            for name in nodes_in(target, ast.Name)
        ]
        return list(dict.fromkeys(name.id for name in targets))

    def read_first(self) -> list[ast.Name]:
        """The variables whose values come from outside it."""
        known: set[str] = set()
        found: dict[str, ast.Name] = {}
        for statement in self.statements:
            names = sorted(nodes_in(statement, ast.Name), key=lambda n: (n.lineno, n.col_offset))
            targets = Block([statement], 0).assigned()
            inner = {n.id for n in names if isinstance(n.ctx, ast.Store)} - set(targets)
            for name in names:
                is_read = isinstance(name.ctx, ast.Load) or isinstance(statement, ast.AugAssign)
                is_outer = not is_within(home_of_name(name), statement)
                if is_read and is_outer and name.id not in known | inner:
                    found.setdefault(name.id, name)
            known.update(targets)
        return list(found.values())


def _is_plain_assignment(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Assign | ast.AugAssign):
        return False
    targets = targets_of(statement)
    allowed = ast.Name | ast.Tuple | ast.expr_context
    # A string of several lines would change with its indentation.
    if any(len(lines_of(each)) > 1 for each in nodes_in(statement, ast.Constant)):
        return False
    banned = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await
    return all(isinstance(n, allowed) for each in targets for n in ast.walk(each)) and not any(
        isinstance(node, banned) or getattr(node, "id", "") == "super"
        for node in ast.walk(statement)
    )


def blocks_of(
    program: Program, framework: str, can_move: Callable[[ast.stmt], bool]
) -> Iterator[Block]:
    """The busy runs of assignments that compute arrays of that framework."""

    def fits(statement: ast.stmt) -> bool:
        kinds = program.survey["assignments"].get(f"{path_of(statement)}:{statement.lineno}")
        return _is_plain_assignment(statement) and kinds == [framework] and can_move(statement)

    busy = program.profile.busy
    repeated = [
        each for each in busy if loops_around(each) or scope_of(each) not in program.entries
    ]
    for owner in dict.fromkeys(parent_of(each) for each in repeated if program.is_editable(each)):
        for is_fit, run in itertools.groupby(getattr(owner, "body", []), fits):
            statements = list(run)
            share = sum(busy.get(each, 0) for each in statements)
            if is_fit and share >= _BUSY_BLOCK:
                yield Block(statements, share)


def place_for(program: Program, block: Block) -> ast.stmt:
    """The statement before which the function is defined once for all steps."""
    outer: ast.AST = block.statements[0]
    while scope_of(outer) not in program.entries and not isinstance(scope_of(outer), ast.Module):
        outer = scope_of(outer)
    while isinstance(parent_of(outer), ast.ClassDef):
        outer = parent_of(outer)
    return [*loops_around(outer), statement_of(outer)][0]


def parameters_of(program: Program, block: Block) -> list[str]:
    place = place_for(program, block)

    def varies(name: ast.Name) -> bool:
        home = home_of_name(name)
        is_hidden = home is not home_of(name.id, scope_of(place))
        return is_hidden or not all(map(program.is_set_up, bindings_of(name.id, home)))

    return [name.id for name in block.read_first() if varies(name)]


def free_name(path: str, wanted: str) -> str:
    taken = {getattr(n, "id", getattr(n, "name", "")) for n in ast.walk(tree_of(path))}
    names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def extracted(program: Program, block: Block, decorator: str, needs: str) -> list[Edit]:
    first, last = block.statements[0], block.statements[-1]
    parameters = parameters_of(program, block)
    results = [
        name
        for name in block.assigned()
        if name in parameters
        or any(not block.holds(n) for n in mentions_of(name, home_of(name, scope_of(first))))
    ] or block.assigned()[-1:]
    path = path_of(first)
    lines = decode_source(bytes_of(path)).split("\n")
    start = first.lineno - 1
    while lines[start - 1].strip().startswith("#"):
        start -= 1
    indent = lines[first.lineno - 1][: first.col_offset]
    body = "\n".join(line.removeprefix(indent) for line in lines[start : lines_of(last)[-1]])
    carried = [name for name in results if name in parameters]
    wanted = f"update_{'_and_'.join(carried[-2:])}" if carried else f"compute_{results[-1]}"
    name = free_name(path, wanted.replace("__", "_"))
    call = f"{name}({', '.join(parameters)})"
    body += f"\nreturn {', '.join(results)}"
    definition = f"@{decorator}\ndef {call}:\n{textwrap.indent(body, '    ')}\n"
    return [
        insert_before(place_for(program, block), definition, needs),
        *replace_statements(block.statements, f"{', '.join(results)} = {call}"),
    ]
