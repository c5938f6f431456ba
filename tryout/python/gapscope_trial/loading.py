"""Compiles a variant's sources in place of the files, and acts once a module is imported."""

import ast
import builtins
import linecache
import os
import runpy
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import Any

from .instrument import instrument
from .order import OWN_FOLDER, VARIANT, real_path

_RUNNER = os.path.join(OWN_FOLDER, "run_script.py")
_actions: dict[str, list[Callable[[Any], object]]] = defaultdict(list)


def _is_replaced(name: str) -> bool:
    return real_path(name) in VARIANT["sources"]


def _code_of(name: str) -> CodeType:
    path = real_path(name)
    with open(VARIANT["sources"][path], "rb") as file:
        text = decode_source(file.read())
    # For tracebacks and for compilers that read the source. With no time, it is never read anew.
    linecache.cache[name] = (len(text), None, [f"{line}\n" for line in text.split("\n")], name)
    return compile(instrument(ast.parse(text, name), path), name, "exec", dont_inherit=True)


def when_imported(module: str, action: Callable[[Any], object]) -> None:
    if module in sys.modules:
        action(sys.modules[module])
    else:
        _actions[module].append(action)


def install() -> None:
    get_code, exec_module = SourceFileLoader.get_code, SourceFileLoader.exec_module

    def code_for(loader: SourceFileLoader, name: str) -> CodeType | None:
        return _code_of(loader.path) if _is_replaced(loader.path) else get_code(loader, name)

    def execute(loader: SourceFileLoader, module: ModuleType) -> None:
        exec_module(loader, module)
        for action in _actions.pop(loader.name, ()):
            action(sys.modules.get(loader.name, module))

    def compile_script(text: bytes, name: str, mode: str) -> object:
        return _code_of(name) if _is_replaced(name) else compile(text, name, mode)

    setattr(SourceFileLoader, "get_code", code_for)  # noqa: B010
    setattr(SourceFileLoader, "exec_module", execute)  # noqa: B010
    # A spawned worker reads the main script through runpy.
    vars(runpy)["compile"] = compile_script


def restart_if_script_is_replaced() -> None:
    if sys.argv[0] not in ("", "-c", "-m") and _is_replaced(sys.argv[0]):
        options = sys.orig_argv[1 : -len(sys.argv)]
        os.execv(sys.executable, [sys.executable, *options, _RUNNER, *sys.argv])


def run_as_main() -> None:
    sys.orig_argv.remove(sys.argv.pop(0))
    script = os.path.abspath(sys.argv[0])
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(real_path(script))
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(
        __file__=script, __builtins__=builtins, __loader__=SourceFileLoader("__main__", script)
    )
    exec(_code_of(script), vars(main))
