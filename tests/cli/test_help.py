"""Help and shell completion."""

import re
import shlex
import shutil

import pytest

from product import EXECUTABLE


def offered(place, line):
    return place.gapscope("complete", *line.split(" ")).stdout.split()


def test_each_commands_help_begins_with_an_example_of_its_own_options(place):
    commands = offered(place, "")
    assert {"run", "try", "check", "completion"} <= set(commands) and "recorder" not in commands
    for command in commands:
        first, rest = place.gapscope(command, "--help").stdout.split("\n", 1)
        words = shlex.split(first)
        assert words[:3] == ["Example:", "gapscope", command]
        ours = words[: words.index("python")] if "python" in words else words
        for option in (word for word in ours if word.startswith("-")):
            assert re.search(rf"[ ,]{option}\b", rest), option
    assert place.gapscope("--help").stdout.startswith("Example: gapscope run python")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["resume", "report"]),
        ("run --fu", ["--full"]),
        ("run -o trace.db --fu", ["--full"]),
        ("run python train.py --fu", []),
        ("run -- --fu", []),
        ("report trace.db -f ", ["text", "json", "markdown", "html"]),
        ("report --details ", []),
        ("completion z", ["zsh"]),
        ("explain kept_", ["kept_graph", "kept_tensors"]),
        ("nothing --", []),
    ],
)
def test_completion_offers_only_what_can_follow(place, line, expected):
    assert offered(place, line) == expected


def test_every_kind_of_finding_has_a_page_with_code_before_and_after(place):
    kinds = [line.split()[0] for line in place.gapscope("explain").stdout.splitlines()]
    assert {"operator_loop", "kept_graph"} < set(kinds) and kinds == offered(place, "explain ")
    for kind in kinds:
        page = place.gapscope("explain", kind).stdout
        for heading in ("Before", "After"):
            code = re.search(rf"## {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)
            compile(code[1], kind, "exec")
    refused = place.gapscope("explain", "../tryout/plan", code=2)
    assert "is no kind of finding" in refused.stderr


BASH = """
    eval "$(gapscope completion bash)"
    COMP_WORDS=(gapscope diff --per '') COMP_CWORD=3
    _gapscope gapscope
    printf '%s\\n' "${COMPREPLY[@]}"
"""
ZSH = """
    compdef() { :; }
    compadd() { print -l -- ${(P)2}; }
    eval "$(gapscope completion zsh)"
    words=(gapscope diff --per '') CURRENT=4
    _gapscope
"""
FISH = "gapscope completion fish | source; complete -C 'gapscope diff --per '"


@pytest.mark.parametrize(("shell", "script"), [("bash", BASH), ("zsh", ZSH), ("fish", FISH)])
def test_a_shell_completes_with_its_script(place, shell, script):
    if shutil.which(shell) is None:
        pytest.skip(f"{shell} is not installed")
    path = f"{EXECUTABLE.parent}:{place.env['PATH']}"
    done = place.execute(shell, "-c", script, env={"PATH": path})
    assert {"step", "run"} <= set(done.stdout.split())
