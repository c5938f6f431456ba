import ast
from collections.abc import Iterator

from ..edits import Edit, Refusal, set_keyword
from ..profile import Json
from ..program import Program
from ..syntax import full_name_of, is_constant, is_within, parent_of, place_of, statement_of
from ..writes import later_changes
from . import libraries
from .remedy import LEAST_SHARE, Keeps, Remedy

_LARGE_TABLE = 200_000


def refuse_later_optimizers(program: Program) -> None:
    program.refuse_mentions("so other parameters may be trained later", "add_param_group")
    for call in program.all(ast.Call):
        name = full_name_of(call.func)
        is_optimizer = name.startswith("torch.optim.") and name.count(".") == 2
        if is_optimizer and not program.is_set_up(call):
            raise Refusal(f"{place_of(call)} may make another optimizer during the run")


def _name_of(optimizer: Json) -> str:
    return str(optimizer["class"]).rpartition(".")[2]


def _option_for(optimizer: Json) -> str:
    options = optimizer["options"]
    if not optimizer["class"].startswith("torch.optim.") or options["fused"]:
        return ""
    if "fused" in optimizer["accepts"] and optimizer.get("is_dense") and not options["foreach"]:
        return "" if options["differentiable"] else "fused"
    is_looping = not optimizer["is_on_gpu"] and not options["foreach"]
    return "foreach" if "foreach" in optimizer["accepts"] and is_looping else ""


def _edits_for(program: Program, optimizer: Json, option: str) -> list[Edit]:
    if libraries.is_made_by_baselines(optimizer):
        return [libraries.set_baselines_optimizer(program, optimizer, option)]
    if libraries.is_made_by_trainer(optimizer) and _name_of(optimizer) == "AdamW":
        return libraries.set_trainer_arguments(program, optim='"adamw_torch_fused"')
    return [set_keyword(program.call_at(optimizer, _name_of(optimizer)), option, "True")]


def fused_steps(program: Program) -> Iterator[Remedy]:
    chosen = [
        (made[0], _option_for(made[0]), sum(each["ns"] for each in made))
        for made in program.by_origin("optimizers")
        if len({_option_for(each) for each in made if each["count"]}) == 1 and _option_for(made[0])
    ]
    is_found = program.profile.found("per_parameter_optimizer")
    if not chosen or not (
        is_found or sum(ns for *_, ns in chosen) > LEAST_SHARE * program.steps_ns
    ):
        return
    title = ", ".join(
        dict.fromkeys(f"{_name_of(each)}({option}=True)" for each, option, _ in chosen)
    )
    remedy = Remedy(title, Keeps.to_rounding, ("per_parameter_optimizer",))
    with remedy.unless_refused():
        for optimizer, option, _ in chosen:
            remedy.edits += _edits_for(program, optimizer, option)
        if any(option == "fused" for _, option, _ in chosen):
            why = "and a fused step is silently wrong for tensors with other strides"
            program.refuse_mentions(why, "add_param_group")
            for store in program.all(ast.Attribute):
                is_assigned = store.attr in ("grad", "data") and isinstance(store.ctx, ast.Store)
                if is_assigned and not _keeps_strides(store) and not program.is_set_up(store):
                    raise Refusal(f"{place_of(store)} sets .{store.attr}, {why}")
    yield remedy


def _keeps_strides(store: ast.Attribute) -> bool:
    statement = statement_of(store)
    return isinstance(statement, ast.AugAssign) or is_constant(
        getattr(statement, "value", None), None
    )


def _refuse_dense_needs(program: Program, optimizer: Json) -> None:
    name = _name_of(optimizer)
    if name not in ("SGD", "Adagrad"):
        raise Refusal(f"{name} takes no sparse gradients, and SparseAdam computes something else")
    for option, why in (
        ("weight_decay", "cannot be applied to a sparse gradient"),
        ("fused", "cannot be applied to a sparse gradient"),
        ("momentum", "keeps every row that was ever used, so the gain would shrink"),
    ):
        if optimizer["options"][option]:
            raise Refusal(f"{name}'s {option} {why}")
    for use in program.references_to("param_groups"):
        for change in later_changes(program):
            is_of_rate = is_constant(getattr(parent_of(change), "slice", None), "lr")
            if is_within(change, statement_of(use)) and not is_of_rate:
                raise Refusal(f"{place_of(change)} may set weight_decay during the run")
    for text in program.all(ast.Constant):
        if text.value in ("weight_decay", "momentum") and not program.is_set_up(text):
            raise Refusal(f"{place_of(text)} may set {text.value} during the run")
    refuse_later_optimizers(program)
    why = "which may not take a sparse gradient"
    program.refuse_mentions(why, "grad", "clip_grad_norm_", "clip_grad_value_", "gradient_clip_val")


def sparse_gradients(program: Program) -> Iterator[Remedy]:
    tables = [
        table
        for table in program.survey.get("embeddings", [])
        if table["size"] >= _LARGE_TABLE and table["optimizers"] and not table["maker"]
    ]
    if not tables:
        return
    remedy = Remedy("Embedding(sparse=True)", Keeps.to_rounding, ("dense_embedding_gradient",))
    with remedy.unless_refused():
        for table in tables:
            call = program.call_at(table, table["class"])
            remedy.edits.append(set_keyword(call, "sparse", "True"))
        for number in {number for table in tables for number in table["optimizers"]}:
            _refuse_dense_needs(program, program.survey["optimizers"][number])
    if not remedy.refusal or program.profile.found(*remedy.kinds):
        yield remedy
