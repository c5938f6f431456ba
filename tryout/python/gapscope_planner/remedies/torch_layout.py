import ast
from collections.abc import Iterator

from ..edits import Refusal, rename_method
from ..program import Program, Site
from ..syntax import (
    full_name_of,
    function_at,
    last_name_of,
    loops_around,
    parent_of,
    place_of,
    scope_of,
)
from ..writes import is_written_to
from .bindings import binding_of, once_set_up, outermost_modules
from .remedy import LEAST_SHARE, Keeps, Remedy

_FLATTENING = ("view", "reshape", "flatten", "ravel")


def _is_written_through(view: ast.Call) -> bool:
    parent = parent_of(view)
    if isinstance(parent, ast.Assign):
        return any(map(is_written_to, ast.walk(parent.targets[0]))) and _is_of_weights(view)
    is_in_place = isinstance(parent, ast.Attribute) and parent.attr.endswith("_")
    return is_in_place or isinstance(getattr(parent, "ctx", None), ast.Store)


def _is_of_weights(view: ast.Call) -> bool:
    is_in_loop_over_them = any(
        "parameters()" in ast.unparse(loop).split("\n")[0] for loop in loops_around(view)
    )
    return is_in_loop_over_them or bool(
        {"weight", "data", "grad"} & set(map(last_name_of, ast.walk(view.func)))
    )


def _has_run_outside_models(program: Program, view: ast.Call, models: list[Site]) -> bool:
    """The trial then shows whether it can stay."""
    functions = {function_at(*at) for site in models for at in site.facts["reach"]["functions"]}
    return view in program.watched_calls and scope_of(view) not in functions


def channels_last(program: Program) -> Iterator[Remedy]:
    """A convolution gives its result the layout of its weights, so the input can stay as it is."""
    sites = [
        site
        for site in outermost_modules(program)
        if site.share >= LEAST_SHARE and program.survey["modules"][site.key]["is_channels_first"]
    ]
    if not sites:
        return
    remedy = Remedy("channels_last", Keeps.to_rounding, ("memory_layout",))
    with remedy.unless_refused():
        for site in sites:
            binding = binding_of(program, site)
            code = f"{binding.name}.to(memory_format=torch.channels_last)"
            remedy.edits.append(once_set_up(program, binding, code, "torch"))
            remedy.watched[last_name_of(site.call.func)] = last_name_of(site.call.func)
        program.refuse_mentions("which needs contiguous weights", "parameters_to_vector", "LBFGS")
        program.refuse_mentions("which needs contiguous weights", "save_file", "save_pretrained")
        # A view that flattens a feature map fails in this layout, also in code that runs later.
        for view in program.calls_named(*_FLATTENING):
            is_of_type = any(full_name_of(a).startswith(("torch.", "numpy.")) for a in view.args)
            if is_of_type or not isinstance(view.func, ast.Attribute) or program.is_set_up(view):
                continue
            if _is_written_through(view):
                raise Refusal(f"{place_of(view)} writes through a view, which needs this layout")
            if view.func.attr == "view" and not _has_run_outside_models(program, view, sites):
                remedy.edits.append(rename_method(view, "reshape"))
    yield remedy
