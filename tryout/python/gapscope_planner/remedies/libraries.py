"""Where a library owns the loop, a remedy is an argument of the library's."""

import ast

from ..edits import Edit, Refusal, set_keyword
from ..profile import Json
from ..program import Program
from ..syntax import full_name_of, keyword_of, place_of


def is_made_by_trainer(origin: Json) -> bool:
    return str(origin["maker"]).endswith("Trainer") and not origin["maker"].startswith("lightning")


def trainer_arguments(program: Program) -> list[ast.Call]:
    """Of Hugging Face's Trainer, and of those of TRL."""
    names = {call: full_name_of(call.func) for call in program.all(ast.Call)}
    return [
        call
        for call, name in names.items()
        if name.endswith("TrainingArguments")
        or (name.startswith("trl.") and name.endswith("Config"))
    ]


def set_trainer_arguments(program: Program, **options: str) -> list[Edit]:
    calls = trainer_arguments(program)
    if len(calls) != 1:
        raise Refusal("the source has no single call that makes the Trainer's arguments")
    return [set_keyword(calls[0], name, code) for name, code in options.items()]


def is_made_by_baselines(origin: Json) -> bool:
    return str(origin["maker"]).startswith(("stable_baselines3.", "sb3_contrib."))


def set_baselines_optimizer(program: Program, optimizer: Json, option: str) -> Edit:
    call = program.call_at(optimizer, optimizer["maker"].rpartition(".")[2])
    # On-policy algorithms set their own eps only as long as they are given no options.
    eps = optimizer["options"]["eps"]
    options = f'{{"{option}": True' + (f', "eps": {eps!r}}}' if eps != 1e-8 else "}")
    given = keyword_of(call, "policy_kwargs")
    if given is None:
        return set_keyword(call, "policy_kwargs", f'{{"optimizer_kwargs": {options}}}')
    text = ast.unparse(given)
    if "optimizer_" in text or not isinstance(given, ast.Dict | ast.Call):
        raise Refusal(f"the policy_kwargs of {place_of(call)} may hold the optimizer's options")
    if isinstance(given, ast.Call):
        return set_keyword(given, "optimizer_kwargs", options)
    joined = f'{text[:-1]}{", " if given.keys else ""}"optimizer_kwargs": {options}}}'
    return set_keyword(call, "policy_kwargs", joined.replace("'", '"'))
