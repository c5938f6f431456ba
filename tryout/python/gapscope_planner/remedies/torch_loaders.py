import ast
from collections.abc import Iterator

from ..edits import Edit, Refusal, set_keyword, set_value
from ..profile import Json
from ..program import Program
from ..purity import (
    functions_in,
    refuse_effects,
    refuse_later_changes_of,
    refuse_stale_reads,
)
from ..steps import MOST_WORKERS
from ..syntax import (
    bindings_of,
    home_of_name,
    is_constant,
    keyword_of,
    last_name_of,
    nodes_in,
    parent_of,
    place_of,
)
from ..writes import later_changes
from . import libraries
from .remedy import LEAST_SHARE, Keeps, Remedy


def _names_behind(value: ast.AST, seen: set[str]) -> Iterator[ast.Name]:
    """The variables that a dataset is made from, which it may share with the main process."""
    for name in nodes_in(value, ast.Name):
        if name.id not in seen:
            seen.add(name.id)
            yield name
            for binding in bindings_of(name.id, home_of_name(name)):
                if made_from := getattr(parent_of(binding), "value", None):
                    yield from _names_behind(made_from, seen)


def _refuse_copies(program: Program, loader: Json, call: ast.Call | None) -> None:
    """Each worker has a copy of the dataset as it was when the worker began."""
    if loader["is_iterable"]:
        raise Refusal("each worker would yield the IterableDataset's stream, or reorder it")
    code = list(functions_in(loader["reach"]))
    refuse_effects(code, may_use_files_and_draw=True)
    refuse_stale_reads(program, code)
    for each in program.all(ast.Attribute):
        is_set = isinstance(each.ctx, ast.Store) and "transform" in each.attr
        if (is_set or each.attr == "set_transform") and not program.is_set_up(each):
            raise Refusal(f"{place_of(each)} may change the dataset during the run")
    for change in later_changes(program):
        if {"dataset", "collate_fn", "transforms"} & set(map(last_name_of, ast.walk(change))):
            raise Refusal(f"{place_of(change)} may change the dataset during the run")
    if call and program.is_set_up(call):
        dataset = call.args[0] if call.args else keyword_of(call, "dataset") or call
        for name in _names_behind(dataset, set()):
            refuse_later_changes_of(program, name, [], or_its_attributes=True)


class _Loaders:
    """Those that one line makes."""

    def __init__(self, program: Program, made: list[Json]) -> None:
        self.program, self.made, self.first = program, made, made[0]

    def call(self) -> ast.Call | None:
        if libraries.is_made_by_trainer(self.first):
            return None
        return self.program.call_at(self.first, "DataLoader")

    def edits(self, **options: str) -> list[Edit]:
        if call := self.call():
            if len(call.args) > 5:
                raise Refusal(f"{place_of(call)} gives num_workers by position")
            count = keyword_of(call, "num_workers")
            at_source = (
                self.default_of(count, options["num_workers"])
                if count and "num_workers" in options
                else None
            )
            if at_source:
                del options["num_workers"]
                options = dict.fromkeys(options, self.if_workers())
            edits = [set_keyword(call, name, code) for name, code in options.items()]
            return [*filter(None, [at_source]), *edits]
        prefixed = {f"dataloader_{name}": code for name, code in options.items()}
        return libraries.set_trainer_arguments(self.program, **prefixed)

    def default_of(self, count: ast.expr, code: str) -> Edit | None:
        """So that an option or a constant of the user's goes on working."""
        for option in self.program.calls_named("add_argument"):
            flags = [
                str(getattr(each, "value", "")).strip("-").replace("-", "_") for each in option.args
            ]
            if last_name_of(count) in flags and is_constant(
                keyword_of(option, "default"), self.first["workers"]
            ):
                return set_keyword(option, "default", code)
        match bindings_of(count.id, home_of_name(count)) if isinstance(count, ast.Name) else []:
            case [name] if isinstance(line := parent_of(name), ast.Assign) and is_constant(
                line.value, self.first["workers"]
            ):
                return set_value(line, code)
        return None

    def with_copies(self, title: str, **options: str) -> Remedy:
        remedy = Remedy(title, Keeps.exactly, ("data_loading",), changes_loader=True)
        remedy.group = f"workers of {self.first['file']}:{self.first['line']}:{self.first['end']}"
        remedy.draws = "persistent_workers" in options or self.first.get("draws", False)
        with remedy.unless_refused():
            remedy.edits = self.edits(**options)
            for loader in self.made:
                _refuse_copies(self.program, loader, self.call())
        return remedy

    def is_made_once(self) -> bool:
        """Workers that persist would pile up if loaders did."""
        return len(self.made) <= 3 and all(each.get("epochs", 0) > 0 for each in self.made[:1])

    def remedies(self) -> Iterator[Remedy]:
        workers = self.first["workers"]
        wanted = min(self.program.survey["cpus"], MOST_WORKERS)
        has_epochs = self.is_made_once() and (
            self.first["epochs"] > 1 or not self.program.survey["ended"]
        )
        persistence = (
            {} if self.first["is_persistent"] or not has_epochs else {"persistent_workers": "True"}
        )
        if workers and persistence and self.first["epochs"] > 1:
            yield self.with_copies("persistent_workers=True", persistent_workers=self.if_workers())
        if wanted > workers:
            title = f"num_workers={wanted}" + (", persistent" if persistence else "")
            yield self.with_copies(title, num_workers=str(wanted), **persistence)

    def if_workers(self) -> str:
        """With no workers, the option is an error."""
        try:
            count = keyword_of(call, "num_workers") if (call := self.call()) else None
        except Refusal:
            count = None
        is_plain = isinstance(count, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        return f"{ast.unparse(count)} > 0" if count and is_plain else "True"

    def pinned(self) -> Remedy:
        remedy = Remedy("pin_memory=True", Keeps.exactly, ("pageable_copies",))
        with remedy.unless_refused():
            remedy.edits = self.edits(pin_memory="True")
        return remedy


def loader_options(program: Program) -> Iterator[Remedy]:
    for made in program.by_origin("loaders"):
        loaders = _Loaders(program, sorted(made, key=lambda each: -each["ns"]))
        if sum(each["ns"] for each in made) >= 2 * LEAST_SHARE * program.steps_ns:
            yield from loaders.remedies()
        if program.torch["has_gpu"] and loaders.first["count"] and not loaders.first["pins"]:
            yield loaders.pinned()
