"""torch.compile checks its own assumptions as it runs, so few conditions are ours to check."""

import ast
from collections.abc import Iterator

from ..edits import Refusal
from ..program import Program, Site
from ..syntax import (
    ancestors_of,
    full_name_of,
    home_of_name,
    is_within,
    last_name_of,
    nodes_in,
    place_of,
    statement_of,
    uses_of,
)
from . import libraries
from .bindings import binding_of, once_set_up
from .blocks import Block, blocks_of, extracted
from .callees import Choice, Target, refused, remedy_of, with_blocks, wrapped
from .remedy import Keeps, Remedy

_KINDS = ("tiny_operators", "fusable_chain", "launch_bound", "small_jit", "operator_loop")
_GRAPHS = 'mode="reduce-overhead"'
# Each round is unrolled, and some hundreds of them compile for longer than a whole trial may take.
_MOST_ROUNDS = 100
_COPYING = {"clone", "item", "cpu", "tolist", "float", "argmax", "sum", "mean"}
_OUTSIDE_GRAPHS = {"backward", "optimizer", "loader"}


def _is_compiled(site: Site) -> bool:
    code = site.facts["code"]
    is_script = "ScriptFunction" in site.facts["type"]
    return is_script or bool(code and "/_dynamo/" in code[0])


def _target_for(program: Program, site: Site, options: str) -> Target | None:
    facts = site.facts
    if "torch" not in facts["gives"] or _OUTSIDE_GRAPHS & set(facts["does"]) or _is_compiled(site):
        return None
    if (rounds := max(facts["loops"].values(), default=0) // facts["count"]) > _MOST_ROUNDS:
        raise Refusal(f"it would unroll a loop of {rounds:,} rounds, and compile for many minutes")
    name = last_name_of(site.call.func)
    if module := program.survey["modules"].get(site.key):
        if module["is_compiled"] or module["is_leaf"] or "varies" in facts["does"]:
            return None
        # In place, since the module that torch.compile returns has other keys in its checkpoints.
        binding = binding_of(program, site)
        edit = once_set_up(program, binding, f"{binding.name}.compile({options})")
        return Target(binding.name, [edit], site, {name: name})
    if not facts["reach"]["functions"] or isinstance(site.definition, ast.Lambda):
        return None
    return wrapped(program, site, "torch.compile", options)


def _blocks(program: Program, options: str) -> Iterator[tuple[Block, Target]]:
    def can_move(statement: ast.stmt) -> bool:
        sites = [program.watched_calls.get(call) for call in nodes_in(statement, ast.Call)]
        return all(
            site
            and not (_OUTSIDE_GRAPHS | {"varies"}) & set(site.facts["does"])
            and not _is_compiled(site)
            and not program.survey["modules"].get(site.key, {}).get("is_compiled")
            and not site.facts["reach"]["generators"]
            and not site.facts["loops"]
            and not full_name_of(site.call.func).startswith("torch.rand")
            for site in sites
        )

    decorator = f"torch.compile({options})" if options else "torch.compile"
    for block in blocks_of(program, "torch", can_move):
        # A module with its loss is served as well by a shorter edit.
        sites = [site for site in program.sites if block.holds(site.call)]
        if sum(s.share for s in sites if s.key in program.survey["modules"]) < 0.7 * block.share:
            name = f"the statements at {place_of(block.statements[0])}"
            yield block, Target(name, extracted(program, block, decorator, "torch"))


def _refuse_what_fails_later(program: Program) -> None:
    program.refuse_mentions(
        "which compiled code cannot do", "create_graph", "retain_graph", "jacobian", "hessian"
    )
    for call in program.all(ast.Call):
        name = last_name_of(call.func)
        is_hook = name.startswith("register_") and name.endswith("hook")
        if is_hook and not program.is_set_up(call):
            raise Refusal(f"compiled code would ignore the hook that {place_of(call)} adds later")


def _refuse_kept_results(program: Program, site: Site) -> None:
    """A graph's next replay overwrites them."""
    for call in program.calls_named(last_name_of(site.call.func)):
        targets = getattr(statement_of(call), "targets", [])
        names = [name for each in targets for name in nodes_in(each, ast.Name)]
        for use in [call, *(use for name in names for use in uses_of(name.id, home_of_name(name)))]:
            statement = statement_of(use)
            around = [
                last_name_of(getattr(each, "func", each))
                for each in ancestors_of(use)
                if is_within(each, statement)
            ]
            is_stored = any(
                not isinstance(each, ast.Name | ast.Tuple)
                for each in getattr(statement, "targets", [])
            )
            if (is_stored or {"append", "extend"} & set(around)) and not _COPYING & set(around):
                raise Refusal(
                    f"{place_of(use)} keeps a result that the next replay would overwrite"
                )


def _finished(program: Program, targets: list[Target], options: str) -> Remedy:
    remedy = remedy_of("torch.compile", targets, _KINDS)
    if options:
        remedy.title = remedy.title.replace("torch.compile", "CUDA graphs")
        remedy.note = "Each call overwrites the results of the last; clone what must outlive it."
    sites = [t.site for t in targets if t.site] or program.sites
    remedy.draws = any("random" in site.facts["does"] for site in sites)
    with remedy.unless_refused():
        _refuse_what_fails_later(program)
        for target in targets if options else []:
            if target.site:
                _refuse_kept_results(program, target.site)
    return remedy


def _with_options(program: Program, options: str) -> Iterator[Remedy]:
    def target_for(site: Site) -> Target | None:
        return _target_for(program, site, options)

    outer = Choice()
    outer.below(program, None, target_for)
    if targets := with_blocks(program, outer.targets, list(_blocks(program, options))):
        yield _finished(program, targets, options)
    for site, reason in outer.refusals[: not targets and not options]:
        yield refused("torch.compile", site, reason, _KINDS)
    inner = Choice()
    for target in outer.targets:
        inner.below(program, target.site, target_for)
    if inner.targets and not options:
        remedy = _finished(program, inner.targets, options)
        remedy.is_fallback = True
        yield remedy


def compiled(program: Program) -> Iterator[Remedy]:
    if not program.torch:
        return
    if any(map(libraries.is_made_by_trainer, program.survey["optimizers"])):
        remedy = Remedy("torch_compile=True", Keeps.to_rounding, _KINDS, draws=True)
        with remedy.unless_refused():
            remedy.edits = libraries.set_trainer_arguments(program, torch_compile="True")
        if not any("torch_compile" in ast.unparse(edit.at) for edit in remedy.edits):
            yield remedy
        return
    yield from _with_options(program, "")
    if program.torch["has_gpu"]:
        yield from _with_options(program, _GRAPHS)
