import ast
from collections.abc import Iterator

from ..edits import Edit, Refusal, decorate, replace_statements
from ..program import Program, Site
from ..purity import functions_in, refuse_effects, refuse_stale_reads
from ..steps import key_of
from ..syntax import (
    full_name_of,
    is_within,
    last_name_of,
    nodes_in,
    parent_of,
    place_of,
    text_of,
)
from .blocks import Block, blocks_of, extracted, parameters_of
from .callees import Choice, Target, refused, remedy_of, with_blocks, wrapped
from .remedy import Remedy

_KINDS = ("tiny_operators", "fusable_chain", "launch_bound", "small_jit", "operator_loop")
# Longer loops become loops of XLA's, or their unrolled rounds would compile for minutes.
_MOST_UNROLLED = 32
_READING_VALUES = ("float", "int", "bool", "item", "tolist", "device_get")


def is_jitted(site: Site) -> bool:
    return str(site.facts["type"]).endswith(".PjitFunction")


def _pure_code_of(site: Site) -> list[ast.AST]:
    reach = site.facts["reach"]
    code = list(functions_in(reach))
    for kind in reach["foreign"]:
        raise Refusal(f"it uses an object of {kind}, which may keep state")
    if "random" in site.facts["does"]:
        raise Refusal("it draws random numbers outside JAX")
    refuse_effects(code)
    return code


def _refuse_other_callers(program: Program, site: Site) -> None:
    """The trial cannot show that a call which it never makes would survive tracing."""
    name = getattr(site.definition, "name", last_name_of(site.call.func))
    shape = len(site.call.args), {each.arg for each in site.call.keywords}
    for call in program.calls_named(name):
        given = [*call.args, *(each.value for each in call.keywords)]
        is_alike = (len(call.args), {each.arg for each in call.keywords}) == shape
        has_text = any(isinstance(getattr(each, "value", None), str) for each in given)
        has_run = call in program.watched_calls or program.is_set_up(call)
        if not has_run and (has_text or not is_alike):
            raise Refusal(f"{place_of(call)} calls it with other arguments, later in the run")


def _loops_of_xla(site: Site) -> Iterator[Edit]:
    for loop in nodes_in(site.definition, ast.For) if site.definition else []:
        if site.facts["loops"].get(key_of(loop), 0) <= _MOST_UNROLLED * site.facts["count"]:
            continue
        match loop:
            case ast.For(
                target=ast.Name(id=index),
                iter=ast.Call(func=ast.Name(id="range"), args=[count]),
                body=[ast.Assign(targets=[ast.Name(id=carried)], value=value)],
                orelse=[],
            ) if index not in {name.id for name in nodes_in(value, ast.Name)}:
                body = f"lambda {index}, {carried}: {text_of(value)}"
                code = f"{carried} = jax.lax.fori_loop(0, {text_of(count)}, {body}, {carried})"
                yield from replace_statements([loop], code, "jax")


def _target_for(program: Program, site: Site) -> Target | None:
    # With no array going in or none coming out, XLA would fold or drop the work itself.
    takes_arrays = {"jax", "numpy"} & set(site.facts["takes"])
    is_of_jax = full_name_of(site.call.func).startswith("jax.") and not site.definition
    if is_jitted(site) or is_of_jax or not takes_arrays or "jax" not in site.facts["gives"]:
        return None
    refuse_stale_reads(program, _pure_code_of(site))
    _refuse_other_callers(program, site)
    method = site.definition if site.facts["type"] == "builtins.method" else None
    if isinstance(method, ast.FunctionDef):
        # `self` is no array. That its attributes stay as they are has just been checked.
        edit = decorate(method, "partial(jax.jit, static_argnums=0)", "functools.partial jax")
        target = Target(method.name, [edit], site, {method.name: method.name})
    else:
        target = wrapped(program, site, "jax.jit")
    target.edits += _loops_of_xla(site)
    return target


def _blocks(program: Program) -> Iterator[tuple[Block, Target]]:
    def code_of(statement: ast.stmt) -> list[ast.AST]:
        sites = [program.watched_calls.get(call) for call in nodes_in(statement, ast.Call)]
        return [each for site in filter(None, sites) for each in _pure_code_of(site)]

    def can_move(statement: ast.stmt) -> bool:
        calls = nodes_in(statement, ast.Call)
        try:
            refuse_effects([statement, *code_of(statement)])
        except Refusal:
            return False
        # A call that has not run, in a branch of an expression, could be anything.
        return all(
            (
                call in program.watched_calls
                and last_name_of(call.func) not in _READING_VALUES
                and not full_name_of(call.func).startswith("numpy.")
            )
            or any(is_within(call, each) for each in nodes_in(statement, ast.Lambda))
            for call in calls
        )

    for block in blocks_of(program, "jax", can_move):
        parameters = parameters_of(program, block)
        whole = [site for site in program.sites if parent_of(site.call) in block.statements]
        if (
            not parameters
            or "self" in parameters
            or (len(block.statements) == 1 and any(map(is_jitted, whole)))
        ):
            continue
        try:
            refuse_stale_reads(program, [*block.statements], [*parameters, *block.assigned()])
            refuse_stale_reads(program, [each for at in block.statements for each in code_of(at)])
        except Refusal:
            continue
        name = f"the statements at {place_of(block.statements[0])}"
        yield block, Target(name, extracted(program, block, "jax.jit", "jax"))


def jitted(program: Program) -> Iterator[Remedy]:
    def target_for(site: Site) -> Target | None:
        return _target_for(program, site)

    outer = Choice()
    outer.below(program, None, target_for)
    blocks = list(_blocks(program))
    targets = with_blocks(program, outer.targets, blocks)
    refusals = [r for r in outer.refusals if not any(block.holds(r[0].call) for block, _ in blocks)]
    if targets:
        yield remedy_of("jax.jit", targets, _KINDS)
    for site, reason in refusals[:1]:
        yield refused("jax.jit", site, reason, _KINDS)
    # Tracing fails where Python needs a value, which only the trial shows.
    inner = Choice()
    for target in outer.targets:
        inner.below(program, target.site, target_for)
    fallback = inner.targets if targets == outer.targets else outer.targets
    if fallback:
        remedy = remedy_of("jax.jit", fallback, _KINDS)
        remedy.is_fallback = True
        yield remedy
