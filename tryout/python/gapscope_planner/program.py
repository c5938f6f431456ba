"""All that is known of the program: its profile, its survey, and its source."""

import ast
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .edits import Refusal
from .profile import Json, Profile
from .steps import Steps, key_of
from .syntax import (
    Function,
    Node,
    Scope,
    ancestors_of,
    function_at,
    home_of,
    is_within,
    last_name_of,
    line_of,
    lines_of,
    loops_around,
    name_bound_by,
    nodes_in,
    own_name_of,
    parent_of,
    path_of,
    place_of,
    scope_of,
    statement_of,
    tree_of,
)

# Libraries call these once, before the steps.
_SET_UP_METHODS = ("configure_optimizers", "configure_model", "prepare_data", "setup")


@dataclass(frozen=True, eq=False)
class Site:
    """A call in the user's source that the survey watched."""

    key: str
    call: ast.Call
    facts: Json
    # Of the time in the steps.
    share: float

    @property
    def definition(self) -> Function | None:
        """Of the callee, if that is a function of the user's."""
        code = self.facts["code"]
        return function_at(*code) if code in self.facts["reach"]["functions"] else None


class Program:
    def __init__(self, profile: Profile, survey: Json, steps: Steps, folder: Path) -> None:
        self.profile, self.survey, self.steps, self.folder = profile, survey, steps, folder
        self.files = sorted(profile.users_files | set(survey["files"]))
        self.torch: Json = survey.get("torch", {})
        times_ns = survey["loops"][key_of(steps.loop)] if steps.loop else [survey["start_ns"]]
        self.steps_ns: int = max(1, survey["last_ns"] - times_ns[0])

    def all(self, kind: type[Node]) -> list[Node]:
        return [node for path in self.files for node in nodes_in(tree_of(path), kind)]

    def calls_named(self, *names: str) -> list[ast.Call]:
        return [call for call in self.all(ast.Call) if own_name_of(call.func) in names]

    def refuse_mentions(self, why: str, *names: str) -> None:
        """Of attributes, functions or options, anywhere: a trial runs only part of the source."""
        for node in self.all(ast.AST):
            if (word := getattr(node, "arg", None) or own_name_of(node)) in names:
                raise Refusal(f"{place_of(node)} uses {word}, {why}")

    def is_editable(self, node: ast.AST) -> bool:
        return path_of(node) in self.files and Path(path_of(node)).is_relative_to(self.folder)

    def call_at(self, origin: Json, name: str) -> ast.Call:
        """The call of that name at the user's line that made an object."""
        calls = [
            call
            for call in self.calls_named(name)
            if path_of(call) == origin["file"]
            and origin["line"] in lines_of(call)
            and origin["end"] in (None, [call.end_lineno, call.end_col_offset])
        ]
        if len(calls) != 1:
            place = f"{Path(origin['file']).name}:{origin['line']}"
            raise Refusal(f"{place} has no single call of {name} by that name")
        return calls[0]

    def by_origin(self, kind: str) -> list[list[Json]]:
        """The survey's "optimizers" or "loaders", those of one call together."""
        groups: dict[str, list[Json]] = {}
        for made in self.survey.get(kind, []):
            groups.setdefault(f"{made['file']}:{made['line']}:{made['end']}", []).append(made)
        return list(groups.values())

    @cached_property
    def watched_calls(self) -> dict[ast.Call, Site]:
        found = {}
        for call in self.all(ast.Call):
            key = f"{path_of(call)}:{call.end_lineno}:{call.end_col_offset}"
            if facts := self.survey["sites"].get(key):
                # The survey's own clock also holds the first calls, which may compile.
                share = self.profile.busy.get(statement_of(call), 0)
                found[call] = Site(key, call, facts, min(share, 2 * facts["ns"] / self.steps_ns))
        return found

    @cached_property
    def sites(self) -> list[Site]:
        """The calls within a step, the busiest first."""
        loop = key_of(self.steps.loop) if self.steps.loop else ""
        within = [
            site
            for site in self.watched_calls.values()
            if site.facts["count"] >= 3
            and loop not in site.facts["loops"]
            and "traced" not in site.facts["does"]
        ]
        return sorted(within, key=lambda site: -site.share)

    def callees_of(self, caller: Site | None) -> list[Site]:
        """With no caller, the outermost calls of a step."""
        keys = {site.key for site in self.sites}
        if caller is None:
            return [site for site in self.sites if not keys & set(site.facts["callers"])]
        return [s for s in self.sites if caller.key in s.facts["callers"] and s is not caller]

    @cached_property
    def entries(self) -> dict[Scope, ast.stmt]:
        """For each scope that leads to the steps, the statement that begins them."""
        found: dict[Scope, ast.stmt] = {}
        for stack in self.profile.stacks:
            for statement in stack.statements:
                if statement not in self.profile.busy:
                    break
                loops = loops_around(statement)
                entry = loops[0] if loops else statement
                scope = scope_of(entry)
                if self.profile.is_users(entry) and (loops or self._leads_to_steps(entry)):
                    found[scope] = min(entry, found.get(scope, entry), key=line_of)
                if loops:
                    break
        return found

    def _leads_to_steps(self, node: ast.AST) -> bool:
        sites = map(self.watched_calls.get, nodes_in(node, ast.Call))
        loop = key_of(self.steps.loop) if self.steps.loop else None
        return any(site and (loop is None or loop in site.facts["loops"]) for site in sites)

    def last_entry(self) -> ast.stmt:
        """The statement before which all set-up is done."""
        editable = [
            entry
            for scope, entry in self.entries.items()
            if self.is_editable(entry) and self._runs_once(scope)
        ]
        if not editable:
            raise Refusal("no file in this folder starts the steps")
        return editable[-1]

    def _runs_once(self, scope: Scope, callers: tuple[Scope, ...] = ()) -> bool:
        if isinstance(scope, ast.Module):
            return True
        if isinstance(scope, ast.Lambda) or scope in callers:
            return False
        is_method = isinstance(parent_of(scope), ast.ClassDef)
        references = [
            each
            for each in self.references_to(scope.name)
            if isinstance(each, ast.Attribute) >= is_method and not self._calls_another(each, scope)
        ]
        if len(references) != 1:
            return not references and not is_method
        call = parent_of(references[0])
        is_repeated = loops_around(call) or any(
            hasattr(a, "generators") for a in ancestors_of(call)
        )
        is_called = getattr(call, "func", None) is references[0] or scope.name == "main"
        return is_called and not is_repeated and self._runs_once(scope_of(call), (*callers, scope))

    def _calls_another(self, reference: ast.AST, function: Scope) -> bool:
        """As `model.train()` does, beside a function of that name."""
        call = parent_of(reference)
        site = self.watched_calls.get(call) if isinstance(call, ast.Call) else None
        if site:
            return site.definition is not function and site.facts["type"] == "builtins.method"
        is_in_own_file = path_of(reference) == path_of(function)
        is_function = not isinstance(parent_of(function), ast.ClassDef)
        return is_function and is_in_own_file and isinstance(reference, ast.Attribute)

    def is_set_up(self, node: ast.AST, callers: tuple[Scope, ...] = ()) -> bool:
        """Whether it can run only before the steps."""
        scope = scope_of(node)
        if entry := self.entries.get(scope):
            # Each call of a function has its own variables.
            name = name_bound_by(node)
            is_local = name is not None and home_of(name, scope) is scope
            is_before = line_of(node) < entry.lineno or self._makes_an_argument(node, entry)
            return is_before and (is_local or self._runs_once(scope))
        if isinstance(scope, ast.Module):
            return True
        if isinstance(scope, ast.Lambda) or scope in callers:
            return False
        owner = parent_of(scope)
        made = owner if isinstance(owner, ast.ClassDef) and scope.name.endswith("init__") else None
        references = self.references_to((made or scope).name)
        calls = [each for each in references if getattr(parent_of(each), "func", None) is each]
        is_hook = not calls and (isinstance(owner, ast.ClassDef) or scope.decorator_list)
        is_known = made or (is_hook and scope.name in _SET_UP_METHODS)
        if not is_known and (is_hook or len(calls) < len(references)):
            return False  # a library may call it at any time
        return all(self.is_set_up(parent_of(call), (*callers, scope)) for call in calls)

    def _makes_an_argument(self, node: ast.AST, entry: ast.stmt) -> bool:
        """For the call that begins the steps."""
        is_in_call = isinstance(entry, ast.Expr | ast.Assign) and is_within(node, entry.value)
        return is_in_call and not self._leads_to_steps(node)

    def references_to(self, name: str) -> list[ast.AST]:
        """Of any variable or attribute that has the name."""
        return self._loaded_names.get(name, [])

    @cached_property
    def _loaded_names(self) -> dict[str, list[ast.AST]]:
        found: dict[str, list[ast.AST]] = {}
        for node in self.all(ast.expr):
            if isinstance(getattr(node, "ctx", None), ast.Load):
                found.setdefault(last_name_of(node), []).append(node)
        return found
