"""What the probes' embedded Python builds on: waiting for an import, failing alone, recording."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, NamedTuple, ParamSpec, TypeVar

import _gapscope_signals as signals
import _gapscope_spool as spool

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Stands for a string that is not shown.
STRING = "a string"

_MOST_CHARACTERS = 2000
_PLAIN_WORD = r"(?:[A-Z]{1,12}|[A-Z]?[a-z]{0,12}(?:[_.][a-z]{1,12}){0,3})(?:[:_]?\d{1,3})?"
_KEY_OR_STRING = (
    r"(?P<key>(?<=[\w\])])\[(?:'[^']*'|\"[^\"]*\")\]|(?<=tensor )'\S+')"
    r"|(?<!\w)b?(?P<quote>['\"])(?P<text>(?:\\.|(?!(?P=quote)).)*)(?:(?P=quote)|$)"
)

# The collector's clock.
now_ns = time.monotonic_ns
is_recording = spool.is_recording
# Whether operators are being recorded now, and so whatever else is as frequent.
in_window = spool.in_window
# Leaves the tracing of the GPU, for good, to a profiler that the program is about to start.
yield_gpu = spool.yield_gpu


class Place(NamedTuple):
    file: str
    line: int
    function: str = ""


# For an event that belongs to no line.
NOWHERE = Place("", -1)


def _storable(text: str) -> str:
    return text[:_MOST_CHARACTERS].replace("\0", "").encode(errors="replace").decode()


def is_plain_word(text: str | bytes) -> bool:
    """Whether a string only names a choice, as "train" or "cuda:0" do, and so may be shown.

    Any other may be a prompt, a patient's name or a key.
    """
    return type(text) is str and re.fullmatch(_PLAIN_WORD, text) is not None


def quoted(text: str | bytes) -> str:
    return repr(text) if is_plain_word(text) else STRING


def without_strings(message: str) -> str:
    """A framework's message with *** for the strings that it quotes. Keys, as in x['a'], stay."""

    def shown(found: re.Match[str]) -> str:
        is_kept = found["key"] is not None or is_plain_word(found["text"])
        return found[0] if is_kept else "'***'"

    return re.sub(_KEY_OR_STRING, shown, message)


def is_users_file(path: str) -> bool:
    return spool.is_users_file(_storable(path))


def users_place() -> Place:
    """The user's innermost running line, for an event that is recorded later."""
    found = spool.users_code_point()
    return NOWHERE if found is None else place_at(*found)


def place_at(code: CodeType, offset: int) -> Place:
    lines = (line for start, end, line in code.co_lines() if start <= offset < end and line)
    return Place(code.co_filename, next(lines, code.co_firstlineno), code.co_name)


def warn(message: str) -> None:
    """Puts a message into the report, once, and into that of every later recording."""
    spool.warn(_storable(message))


def record(
    kind: str,
    name: str,
    start_ns: int,
    end_ns: int,
    *,
    role: str = "none",
    attributes: Mapping[str, object] | None = None,
    size_bytes: int = -1,
    place: Place | None = None,
) -> None:
    """Records a finished event on this thread, by default at the user's innermost running line.

    `kind` and `role` are spelt as in trace/model/vocabulary.h.
    """
    members = {
        key: _storable(value) if isinstance(value, str) else value
        for key, value in (attributes or {}).items()
    }
    members_json = json.dumps(members, separators=(",", ":"), default=str) if members else ""
    file, line, function = place or Place("", 0)
    spool.append_event(
        kind,
        role,
        _storable(name),
        start_ns,
        end_ns,
        members_json,
        _storable(file),
        _storable(function),
        line,
        size_bytes,
    )


def is_interruption(error: BaseException) -> bool:
    """Whether the error is the program's own, from Ctrl-C or a signal handler."""
    return not isinstance(error, Exception) or signals.passes_through_handler(error.__traceback__)


def _warn_of_failure(loss: str, error: Exception) -> None:
    warn(f"{loss} ({type(error).__name__}: {without_strings(str(error)[:200])})")


@contextmanager
def feature(loss: str) -> Iterator[None]:
    """Keeps our errors in the block from the host. `loss` tells the user what is then missing."""
    try:
        yield
    except Exception as error:
        if is_interruption(error):
            raise
        _warn_of_failure(loss, error)


@contextmanager
def setting_up(loss: str) -> Iterator[None]:
    """A `feature` that is tried only once, so that an interruption loses it too."""
    try:
        with feature(loss):
            yield
    except BaseException:
        warn(f"{loss} (a signal interrupted the setup)")
        raise


def guarded(loss: str, function: Callable[Arguments, Result]) -> Callable[Arguments, Result | None]:
    """`function` as a callback for the host: it runs only while recording, and until it fails."""
    works = True

    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result | None:
        nonlocal works
        if works and is_recording():
            try:
                return function(*arguments, **keywords)
            except Exception as error:
                if is_interruption(error):
                    raise
                works = False
                _warn_of_failure(loss, error)
        return None

    return call


def observe(owner: object, name: str, loss: str, listener: Callable[..., object]) -> None:
    """Has `listener` called after the owner's function, with the call's start and arguments."""
    told = guarded(loss, listener)
    hook = spool.observed(
        getattr(owner, name),
        lambda start_ns, arguments, keywords: told(start_ns, *arguments, **keywords or {}),
    )
    if hook is None:
        raise RuntimeError("this Python lacks a part of the C API")
    # A frame of Python's to pass the instance on would keep that alive in a traceback.
    setattr(owner, name, spool.as_method(hook) if isinstance(owner, type) else hook)


class _WatchedLoader:
    """Stands in for one module's loader, and leaves no trace on the module."""

    def __init__(self, name: str, loader: Any) -> None:
        self._name = name
        self._loader = loader

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._loader, attribute)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for action in _watcher.actions.pop(self._name, ()):
            action(module)


class _ImportWatcher:
    """One finder for all watched modules, since every import of the program asks each finder."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[ModuleType], object]]] = {}
        self._searching: set[str] = set()

    def watch(self, name: str, action: Callable[[ModuleType], object]) -> None:
        self.actions.setdefault(name, []).append(action)
        # Once more, if the program has put a finder first that might answer before this one.
        if sys.meta_path[:1] != [self]:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = (f for f in list(sys.meta_path) if hasattr(f, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _WatchedLoader(name, spec.loader)  # type: ignore[assignment]
        return spec


_watcher = _ImportWatcher()


def after_import(name: str, loss: str, action: Callable[[ModuleType], object]) -> None:
    """Calls `action` with the module as soon as it has been imported, as a `feature`."""

    def act(module: ModuleType) -> None:
        with setting_up(loss):
            action(module)

    if name in sys.modules:
        act(sys.modules[name])
    else:
        _watcher.watch(name, act)
