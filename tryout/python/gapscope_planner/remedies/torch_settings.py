"""Remedies that set how PyTorch computes, by one line before the steps."""

import ast
from collections.abc import Iterator

from ..edits import Edit, Refusal, insert_before, put_under, set_argument
from ..program import Program
from ..syntax import Loop, last_name_of, line_of, lines_of, place_of, scope_of, statement_of
from . import libraries
from .bindings import outermost_modules
from .debugging import refuse_if_caught
from .remedy import LEAST_SHARE, Keeps, Remedy

_OVERHEAD_BOUND = 0.3


def _setting(program: Program, function: str, value: str) -> Edit:
    calls = program.calls_named(function.rpartition(".")[2])
    if len(calls) == 1 and len(calls[0].args) == 1:
        return set_argument(calls[0], 0, value)
    for call in calls:
        raise Refusal(f"{place_of(call)} and another line set this themselves")
    return insert_before(program.last_entry(), f"{function}({value})", "torch")


def _refuse_later_work(program: Program) -> None:
    """The setting lasts, and was measured on the steps alone."""
    functions = {each.name for each in program.all(ast.FunctionDef)}
    for scope, entry in program.entries.items():
        for node in ast.walk(scope):
            is_work = (
                isinstance(node, Loop) or last_name_of(getattr(node, "func", scope)) in functions
            )
            if is_work and line_of(node) > lines_of(entry)[-1] and scope_of(node) is scope:
                raise Refusal(f"{place_of(node)} runs after the steps, and may need the threads")


def fewer_threads(program: Program) -> Iterator[Remedy]:
    has_small_operators = program.profile.shares["framework_overhead"] >= _OVERHEAD_BOUND
    is_promising = has_small_operators or program.profile.found("too_many_threads")
    if program.torch.get("threads", 1) > 1 and is_promising:
        remedy = Remedy("torch.set_num_threads(1)", Keeps.to_rounding, ("too_many_threads",))
        with remedy.unless_refused():
            remedy.edits = [_setting(program, "torch.set_num_threads", "1")]
            _refuse_later_work(program)
        yield remedy


def unchecked_distributions(program: Program) -> Iterator[Remedy]:
    checks = "torch/distributions/distribution.py", "__init__", "_validate_sample"
    if program.profile.share_under(*checks) >= LEAST_SHARE:
        remedy = Remedy("distributions' validation off", Keeps.exactly)
        remedy.note = "A NaN in a distribution's parameters then raises no error."
        with remedy.unless_refused():
            function = "torch.distributions.Distribution.set_default_validate_args"
            remedy.edits = [_setting(program, function, "False")]
            refuse_if_caught(program, "ValueError")
        yield remedy


def _autocast(program: Program) -> Remedy:
    remedy = Remedy("bfloat16 autocast", Keeps.less_precisely, ("idle_tensor_cores",))
    device = "cuda" if program.torch["has_gpu"] else "cpu"
    with remedy.unless_refused():
        if libraries.trainer_arguments(program):
            remedy.edits = libraries.set_trainer_arguments(program, bf16="True")
        for site in [] if remedy.edits else outermost_modules(program):
            statement = statement_of(site.call)
            is_simple = isinstance(statement, ast.Assign | ast.Expr | ast.Return)
            is_new = all(edit.at is not statement for edit in remedy.edits)
            # A backward pass must not run under autocast.
            has_backward = ".backward(" in ast.unparse(statement)
            if site.share >= LEAST_SHARE and is_simple and is_new and not has_backward:
                context = f'torch.autocast("{device}", dtype=torch.bfloat16)'
                remedy.edits.append(put_under(statement, context, "torch"))
                remedy.watched[last_name_of(site.call.func)] = last_name_of(site.call.func)
    return remedy


def lower_precision(program: Program) -> Iterator[Remedy]:
    if not program.torch:
        return
    if program.profile.found("slow_kernel") and not program.torch["has_gpu"]:
        remedy = Remedy("torch.set_flush_denormal(True)", Keeps.less_precisely, ("slow_kernel",))
        with remedy.unless_refused():
            remedy.edits = [_setting(program, "torch.set_flush_denormal", "True")]
        yield remedy
    if not program.torch["has_bfloat16"] or program.torch["has_autocast"]:
        return
    if program.torch["has_gpu"] and not program.torch["has_tf32"]:
        remedy = Remedy("TF32 products", Keeps.less_precisely, ("idle_tensor_cores",))
        with remedy.unless_refused():
            remedy.edits = [_setting(program, "torch.set_float32_matmul_precision", '"high"')]
        yield remedy
    yield _autocast(program)
