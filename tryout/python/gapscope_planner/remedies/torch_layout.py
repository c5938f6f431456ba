import ast
from collections.abc import Iterator

from ..edits import Refusal, rename_method
from ..program import Program, Site
from ..syntax import full_name_of, function_at, last_name_of, parent_of, place_of, scope_of
from .bindings import binding_of, once_set_up, outermost_modules
from .remedy import LEAST_SHARE, Keeps, Remedy


def _is_written_through(view: ast.Call) -> bool:
    parent = parent_of(view)
    is_in_place = isinstance(parent, ast.Attribute) and parent.attr.endswith("_")
    return is_in_place or isinstance(getattr(parent, "ctx", None), ast.Store)


def _has_run_outside_models(program: Program, view: ast.Call, models: list[Site]) -> bool:
    """The trial then shows whether it can stay."""
    functions = {function_at(*at) for site in models for at in site.facts["reach"]["functions"]}
    has_run = view in program.watched_calls or program.is_set_up(view)
    return has_run and scope_of(view) not in functions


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
        for view in program.calls_named("view"):
            is_of_type = any(
                full_name_of(each).startswith(("torch.", "numpy.")) for each in view.args
            )
            if is_of_type or _has_run_outside_models(program, view, sites):
                continue
            if _is_written_through(view):
                raise Refusal(f"{place_of(view)} writes through a view, which needs this layout")
            remedy.edits.append(rename_method(view, "reshape"))
    yield remedy
