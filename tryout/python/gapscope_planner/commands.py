"""The planner's commands. Each reads and writes files in gapscope's scratch folder."""

import ast
import json
import platform
import re
import sys
from pathlib import Path

from .edits import Refusal, edited
from .profile import Json, Profile
from .program import Program
from .remedies import remedies_for
from .remedies.remedy import LEAST_SHARE, Keeps, Remedy
from .steps import choose_steps
from .syntax import (
    ancestors_of,
    last_name_of,
    line_of,
    lines_of,
    loops_around,
    path_of,
    place_of,
    scope_of,
)
from .users_patches import patched
from .variants import Contents, Watch, is_replaced_in_memory, line_after, write_variant
from .writes import names_changed_by

# A program whose steps take no longer is compared to its very end.
_SHORT_RUN_NS = 10_000_000_000
_MAY_DRAW_OTHERWISE = re.compile(rb"^[-+].*(workers|compile)", re.MULTILINE)


def _read(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


def _write_survey(scratch: Path, profile: Profile) -> None:
    watch = Watch(sorted(profile.users_files), profile.loops())
    for statement in filter(profile.is_users, profile.busy):
        scope = scope_of(statement)
        whole: ast.AST = [*loops_around(statement), statement][0]
        whole = whole if isinstance(scope, ast.Module) else scope
        lines = lines_of(whole)
        watch.surveyed.setdefault(path_of(statement), []).append((lines[0], lines[-1]))
    write_variant(scratch / "survey", watch, {}, Path.cwd())


class Plan:
    def __init__(self, scratch: Path, profile: Profile, patches: list[Path]) -> None:
        self.scratch, self.patches, self.folder = scratch, patches, Path.cwd()
        survey = _read(scratch / "survey.json")
        contents = [patched([patch], self.folder) for patch in patches]
        avoided = [
            loop for loop in profile.loops() if any(not line_after(c, loop) for c in contents)
        ]
        steps = choose_steps(profile, survey, avoided)
        self.program = Program(profile, survey, steps, self.folder)
        self.remedies = [*map(self._remedy_of, patches)] or remedies_for(self.program)

    def _remedy_of(self, patch: Path) -> Remedy:
        draws = _MAY_DRAW_OTHERWISE.search(patch.read_bytes()) is not None
        return Remedy(patch.name, Keeps.unknown, draws=draws, patch=patch)

    def _watch(self) -> Watch:
        program = self.program
        tried = [remedy for remedy in self.remedies if not remedy.refusal]
        watch = Watch(sorted(program.profile.users_files), [*filter(None, [program.steps.loop])])
        for site in program.callees_of(None):
            if site.facts["gives"] and (name := last_name_of(site.call.func)):
                watch.watched[name] = name
        costly = [each for each, share in program.profile.busy.items() if share >= LEAST_SHARE]
        for statement in costly:
            is_simple = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr)
            watch.outputs += sorted(names_changed_by(statement)) if is_simple else []
        for remedy in tried:
            watch.watched |= remedy.watched
        watch.compiled_code_draws = any(remedy.draws for remedy in tried)
        # An epoch that outlasts the trial is cut short, so that its end is compared too.
        batches = [
            loader["count"]
            for loader in program.survey.get("loaders", [])
            if loader.get("epochs") == 1 and not program.survey["ended"]
        ]
        if batches and any(remedy.changes_loader for remedy in tried):
            watch.batches_per_epoch = max(2, max(batches) // 3)
        return watch

    def _contents_of(self, remedies: list[Remedy]) -> Contents:
        if self.patches:
            return patched([each.patch for each in remedies if each.patch], self.folder)
        edits = [edit for remedy in remedies for edit in remedy.edits]
        for edit in edits:
            if not self.program.is_editable(edit.at):
                raise Refusal(f"{path_of(edit.at)} is outside this folder; run gapscope above it")
        return edited(edits)

    def write(self, numbers: list[int]) -> None:
        contents = self._contents_of([self.remedies[number] for number in numbers])
        loop = self.program.steps.loop
        if loop and not line_after(contents, loop):
            raise Refusal(f"it changes the loop at {place_of(loop)}, whose rounds are counted")
        name = "+".join(map(str, numbers)) or "unpatched"
        write_variant(self.scratch / "variants" / name, self._watch(), contents, self.folder)

    def described(self) -> Json:
        steps, survey = self.program.steps, self.program.survey
        is_whole = survey["ended"] and not steps.goes_by_clock
        is_short = is_whole and self.program.steps_ns < _SHORT_RUN_NS
        return {
            "loop": steps.loop and _location_of(steps.loop),
            "first": steps.first,
            "last": steps.last,
            "last_checked": 0 if is_short else max(steps.last, steps.count),
            "steps_in_run": steps.count if is_whole else 0,
            "goes_by_clock": steps.goes_by_clock,
            "remedies": [self._described(remedy) for remedy in self.remedies],
        }

    def _described(self, remedy: Remedy) -> Json:
        found = self.program.profile.found(*remedy.kinds)
        at = remedy.at or next((edit.at for edit in remedy.edits), None)
        return {
            "title": remedy.title,
            "place": at and _location_of(at),
            "keeps": remedy.keeps.name,
            "refusal": remedy.refusal,
            "note": remedy.note,
            "draws": remedy.draws,
            "changes_loader": remedy.changes_loader,
            "group": remedy.group,
            "is_fallback": remedy.is_fallback,
            "predicted": max((finding["saving"] for finding in found), default=None),
        }


def _location_of(node: ast.AST) -> Json:
    functions = (each.name for each in ancestors_of(node) if isinstance(each, ast.FunctionDef))
    return {
        "file": path_of(node),
        "line": line_of(node),
        "function": next(functions, "<module>"),
        "source": ast.unparse(node).split("\n")[len(getattr(node, "decorator_list", ()))],
    }


def _run(command: str, scratch: Path, arguments: list[str]) -> None:
    stored = _read(scratch / "request.json")
    patches = [*map(Path, stored["patches"])]
    if command == "patches":
        for patch in patches:
            for path in patched([patch], Path.cwd()):
                if not stored["has_layer"] and not is_replaced_in_memory(path):
                    raise Refusal(
                        f"with --in-place, {patch.name} may change only existing .py files"
                    )
        return
    profile = Profile(_read(scratch / "profile.json"))
    if command == "survey":
        _write_survey(scratch, profile)
        return
    plan = Plan(scratch, profile, patches)
    if command == "combine":
        plan.write([*map(int, arguments[0].split("+"))])
        return
    plan.write([])
    for number, remedy in enumerate(plan.remedies):
        if not remedy.refusal:
            with remedy.unless_refused():
                plan.write([number])
    (scratch / "plan.json").write_text(json.dumps(plan.described()))


def main(arguments: list[str]) -> int:
    try:
        _run(arguments[1], Path(arguments[0]), arguments[2:])
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    except SyntaxError as error:
        print(
            f"gapscope was installed with Python {platform.python_version()}, which cannot read "
            f"{error.filename}:{error.lineno}; install it with the program's Python or a newer "
            "one, as by `pipx install --python python3.14`",
            file=sys.stderr,
        )
        return 2
    return 0
