"""Gradients that nothing uses, and graphs that no backward pass follows."""

import ast
from collections.abc import Iterator
from os.path import realpath

from ..edits import Edit, Refusal, decorate, put_under
from ..program import Program, Site
from ..purity import refuse_effects
from ..syntax import (
    ancestors_of,
    full_name_of,
    function_at,
    home_of_name,
    last_name_of,
    nodes_in,
    place_of,
    scope_of,
    statement_at,
    statement_of,
    targets_of,
    uses_of,
)
from .bindings import binding_of, once_set_up, outermost_modules
from .remedy import LEAST_SHARE, Keeps, Remedy
from .torch_optimizers import refuse_later_optimizers

_DIFFERENTIATING = ("backward", "grad", "vjp", "jacobian", "jacrev", "hessian", "fit", "learn")
_LEAVING_THE_GRAPH = ("detach", "item", "tolist", "data", "argmax", "argmin", "shape", "size")


def frozen_weights(program: Program) -> Iterator[Remedy]:
    remedy = Remedy("requires_grad_(False)", Keeps.exactly, ("unused_gradients",))
    with remedy.unless_refused():
        for site in outermost_modules(program):
            for part in program.survey["modules"][site.key]["untrained"]:
                remedy.at = remedy.at or site.call
                binding = binding_of(program, site)
                code = f"{binding.name}{part}.requires_grad_(False)"
                remedy.edits.append(once_set_up(program, binding, code))
        if remedy.edits:
            refuse_later_optimizers(program)
            readers = ("clip_grad_norm_", "clip_grad_value_", "gradient_clip_val", "grad", "watch")
            hooks = ("register_hook", "register_full_backward_hook", "register_backward_hook")
            program.refuse_mentions("which may read those gradients", *readers, *hooks)
            for text in program.all(ast.Constant):
                if text.value == "params" and not program.is_set_up(text):
                    raise Refusal(f"{place_of(text)} may give an optimizer more during the run")
    yield remedy


def _is_without_graph(node: ast.AST) -> bool:
    contexts = [item for each in ancestors_of(node) for item in getattr(each, "items", [])]
    return any(word in ast.unparse(each) for each in contexts for word in ("no_grad", "inference"))


def _refuse_flow_to_backward(value: ast.AST, seen: set[ast.AST]) -> None:
    """Follows a value through the variables that it goes into, until it leaves the graph."""
    if value in seen or _is_without_graph(value):
        return
    seen.add(value)
    statement = statement_of(value)
    for outer in ancestors_of(value):
        is_number = isinstance(outer, ast.Call) and last_name_of(outer.func) in ("float", "int")
        is_detached = isinstance(outer, ast.Attribute) and outer.attr in _LEAVING_THE_GRAPH
        if is_number or is_detached or isinstance(outer, ast.Compare | ast.FormattedValue):
            return
        if outer is statement:
            break
    if not isinstance(statement, ast.Assign | ast.AugAssign):
        raise Refusal(f"its result may reach a backward pass from {place_of(statement)}")
    for target in targets_of(statement):
        for each in ast.walk(target):
            if isinstance(each, ast.Attribute | ast.Subscript):
                raise Refusal(
                    f"{place_of(statement)} keeps its result, for a backward pass perhaps"
                )
            if isinstance(each, ast.Name):
                for use in uses_of(each.id, home_of_name(each)):
                    _refuse_flow_to_backward(use, seen)


def _refuse_hidden_graphs(site: Site) -> None:
    code = [node for at in site.facts["reach"]["functions"] if (node := function_at(*at))]
    refuse_effects([*code], may_use_files_and_draw=True)
    for call in (each for function in code for each in nodes_in(function, ast.Call)):
        if last_name_of(call.func) in _DIFFERENTIATING:
            raise Refusal(f"{place_of(call)} may take a gradient")


def _edit_for(program: Program, site: Site, trains: bool) -> Edit:
    statement = statement_of(site.call)
    if trains:
        _refuse_hidden_graphs(site)
        for call in nodes_in(statement, ast.Call):
            if call is site.call or program.watched_calls.get(call, site).facts["gives"]:
                _refuse_flow_to_backward(call, set())
    function = scope_of(statement)
    if not trains and isinstance(function, ast.FunctionDef) and function not in program.entries:
        return decorate(function, "torch.no_grad()", "torch")
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
        raise Refusal(f"{place_of(statement)} is no simple statement")
    return put_under(statement, "torch.no_grad()", "torch")


def no_grad(program: Program) -> Iterator[Remedy]:
    if not program.torch:
        return
    trains = bool(
        program.torch["backward_passes"]
        or program.calls_named(*_DIFFERENTIATING)
        or any("Trainer" in full_name_of(call.func) for call in program.all(ast.Call))
    )
    found = program.profile.found("unused_graph")
    lines = {statement_at(realpath(file), line) for each in found for file, line in each["lines"]}
    modules = program.survey["modules"]
    sites = [
        site
        for site in program.sites
        if "graph" in site.facts["does"]
        and site.share >= LEAST_SHARE
        and (statement_of(site.call) in lines or site.key in modules)
        and not any(caller in modules for caller in site.facts["callers"])
    ]
    remedy = Remedy("torch.no_grad()", Keeps.to_rounding, ("unused_graph",))
    refused = Remedy(remedy.title, remedy.keeps, remedy.kinds)
    for site in sites:
        attempt = refused if statement_of(site.call) in lines else Remedy("", remedy.keeps)
        attempt.at = attempt.at or site.call
        with attempt.unless_refused():
            edit = _edit_for(program, site, trains)
            if all(edit.at is not other.at for other in remedy.edits):
                remedy.edits.append(edit)
            remedy.watched[last_name_of(site.call.func)] = last_name_of(site.call.func)
    yield remedy if remedy.edits else refused
