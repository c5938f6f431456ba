"""Switches for finding faults that were left on."""

import ast
from collections.abc import Iterator

from ..edits import Edit, Refusal, replace_call, set_argument, set_keyword, set_value
from ..program import Program
from ..purity import refuse_effects, refuse_stale_reads
from ..syntax import (
    full_name_of,
    is_constant,
    is_within,
    keyword_of,
    last_name_of,
    nodes_in,
    place_of,
    statement_of,
)
from .remedy import Keeps, Remedy

_JAX_SWITCHES = (
    "jax_debug_nans",
    "jax_debug_infs",
    "jax_disable_jit",
    "jax_enable_checks",
    "jax_check_tracer_leaks",
)
_VARIABLES = ("CUDA_LAUNCH_BLOCKING", *(name.upper() for name in _JAX_SWITCHES))


def refuse_if_caught(program: Program, *errors: str) -> None:
    """A program that recovers from the switch's error would go on with what caused it."""
    program.refuse_mentions("and so may rely on the switch's error", "FloatingPointError")
    for catcher in [*program.all(ast.ExceptHandler), *program.calls_named("suppress")]:
        guarded = statement_of(catcher)
        if any(is_within(statement, guarded) for statement in program.profile.busy):
            kinds = catcher.type if isinstance(catcher, ast.ExceptHandler) else catcher
            caught = ast.unparse(kinds) if kinds else "Exception"
            if any(error in caught for error in (*errors, "Exception")):
                raise Refusal(f"{place_of(catcher)} may rely on the error that it raises")


def _anomaly_mode(program: Program) -> Iterator[Edit]:
    for call in program.all(ast.Call):
        name = last_name_of(call.func)
        if name == "set_detect_anomaly" and (given := [*call.args, *call.keywords]):
            if not is_constant(
                getattr(given[0], "value", None) if call.keywords else given[0], False
            ):
                yield set_argument(call, 0, "False")
        elif name == "detect_anomaly":
            yield replace_call(call, "torch.autograd.set_detect_anomaly(False)", "torch")
        elif (option := keyword_of(call, "detect_anomaly")) and not is_constant(option, False):
            yield set_keyword(call, "detect_anomaly", "False")


def _named_switches(program: Program) -> Iterator[tuple[str, Edit]]:
    for call in program.all(ast.Call):
        match full_name_of(call.func), call.args:
            case "jax.config.update", [ast.Constant(value=str(name)), value]:
                if name in _JAX_SWITCHES and not is_constant(value, False):
                    yield name, set_argument(call, 1, "False")
            case str(name), [] | [_] if name.replace(".", "_") in _JAX_SWITCHES:
                if not any(is_constant(value, False) for value in call.args):
                    yield name, replace_call(call, f"{ast.unparse(call.func)}(False)")
    for statement in program.all(ast.Assign):
        match statement.targets:
            case [ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))]:
                is_switch = name in _VARIABLES and full_name_of(owner) == "os.environ"
                if is_switch and not is_constant(statement.value, "0"):
                    yield name, set_value(statement, '"0"')


def _refuse_impure_jits(program: Program) -> None:
    """With jit disabled they have run as plain Python, which forgives anything."""
    functions = program.all(ast.FunctionDef)
    jits = [each for each in program.all(ast.expr) if full_name_of(each) == "jax.jit"]
    waiting = [statement_of(each) for each in jits]
    code: list[ast.AST] = []
    while waiting:
        holder = waiting.pop()
        code += [holder] if isinstance(holder, ast.FunctionDef) else nodes_in(holder, ast.Lambda)
        named = set(map(last_name_of, ast.walk(holder)))
        waiting += [f for f in functions if f.name in named and f not in (*code, *waiting)]
    refuse_effects(code)
    refuse_stale_reads(program, code)


def switches_off(program: Program) -> Iterator[Remedy]:
    switches: dict[str, list[Edit]] = {}
    if program.torch.get("has_anomaly_mode"):
        switches["anomaly detection"] = list(_anomaly_mode(program))
    for name, edit in _named_switches(program):
        switches.setdefault(name, []).append(edit)
    for name, edits in switches.items():
        compiles = "disable_jit" in name.lower()
        keeps = Keeps.to_rounding if compiles else Keeps.exactly
        remedy = Remedy(f"{name} off", keeps, ("debugging_switch",), edits=edits)
        if compiles:
            with remedy.unless_refused():
                _refuse_impure_jits(program)
        elif "anomaly" in name or "debug" in name.lower():
            remedy.note = "A NaN then no longer stops the program."
            with remedy.unless_refused():
                refuse_if_caught(program, "RuntimeError", "ArithmeticError")
        yield remedy
