"""Records handlers, the jobs of thread pools and asyncio tasks, as scopes."""

import functools
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

import _gapscope_host as host

_LOSS = "requests were not recorded, so a service's steps are a guess"
# As in trace/model/marks.h.
_OMITTED = "gapscope: calls omitted"
# A scope costs a few microseconds, so jobs that come faster than this for long are not watched.
_LEAST_SPACING_NS = 500_000
_LONGEST_BURST = 10_000


class _Watch:
    """Records one kind of job, and takes its hook out again if they come too fast."""

    def __init__(self, role: str, owner: type, name: str) -> None:
        self._role = role
        self._owner, self._name = owner, name
        self.original = getattr(owner, name)
        self._hook: object = None
        self._credit_ns = _LONGEST_BURST * _LEAST_SPACING_NS
        self._last_ns = host.now_ns()
        self._is_on = True

    def install(self, hook: object) -> None:
        self._hook = hook
        setattr(self._owner, self._name, hook)

    def record(self, name: str, start_ns: int) -> None:
        if not self._is_on:
            return
        end_ns = host.now_ns()
        earned_ns = min(
            self._credit_ns + end_ns - self._last_ns, _LONGEST_BURST * _LEAST_SPACING_NS
        )
        self._credit_ns, self._last_ns = earned_ns - _LEAST_SPACING_NS, end_ns
        if self._credit_ns < 0:
            self._is_on = False
            if vars(self._owner).get(self._name) is self._hook:  # else another has wrapped ours
                setattr(self._owner, self._name, self.original)
            name = _OMITTED
        host.record("scope", name, start_ns, end_ns, role=self._role)


class _Connection(threading.local):
    """A connection is one request, unless it speaks HTTP and may be kept for many."""

    request_start_ns = 0
    speaks_http = False


_connection = _Connection()


def _end_http_request(*_arguments: object, **_keywords: object) -> None:
    if start_ns := _connection.request_start_ns:
        _connection.request_start_ns = 0
        host.record("scope", "HTTP request", start_ns, host.now_ns(), role="request")


def _watch_http_server(server: ModuleType) -> None:
    def after_parsing(start_ns: int, *_arguments: object) -> None:
        _connection.request_start_ns, _connection.speaks_http = start_ns, True

    host.observe(server.BaseHTTPRequestHandler, "parse_request", _LOSS, after_parsing)
    host.observe(server.BaseHTTPRequestHandler, "handle_one_request", _LOSS, _end_http_request)


def _watch_socket_server(server: ModuleType) -> None:
    def after_connection(start_ns: int, *_arguments: object, **_keywords: object) -> None:
        _end_http_request()
        if not _connection.speaks_http:
            host.record("scope", "connection", start_ns, host.now_ns(), role="request")

    host.observe(server.BaseServer, "finish_request", _LOSS, after_connection)
    # This one is also reached if the handler has raised.
    host.observe(server.TCPServer, "shutdown_request", _LOSS, _end_http_request)


def _watch_pool(pool: ModuleType) -> None:
    watch = _Watch("pool_job", pool._WorkItem, "run")
    host.observe(pool._WorkItem, "run", _LOSS, lambda start_ns, *_: watch.record("job", start_ns))
    watch.install(vars(pool._WorkItem)["run"])


def _watch_tasks(events: ModuleType) -> None:
    watch = _Watch("task", events.BaseEventLoop, "create_task")
    record = host.guarded(_LOSS, lambda name, start_ns, _task: watch.record(name, start_ns))

    @functools.wraps(watch.original)
    def create_watched_task(self: Any, coro: Any, **keywords: Any) -> Any:
        start_ns = host.now_ns()
        task = watch.original(self, coro, **keywords)
        if host.is_recording() and (code := getattr(coro, "cr_code", None)) is not None:
            task.add_done_callback(functools.partial(record, code.co_name, start_ns))
        return task

    watch.install(create_watched_task)


def _handler_watcher(owner_name: str, name: str) -> Callable[[ModuleType], None]:
    """For servers that keep a connection's task for many requests, or run on another loop."""

    def watch_handler(module: ModuleType) -> None:
        watch = _Watch("request", getattr(module, owner_name), name)
        record = host.guarded(_LOSS, watch.record)

        @functools.wraps(watch.original)
        async def handle_request(*arguments: Any, **keywords: Any) -> Any:
            start_ns = host.now_ns()
            try:
                return await watch.original(*arguments, **keywords)
            finally:
                record("HTTP request", start_ns)

        watch.install(handle_request)

    return watch_handler


_watch_uvicorn = _handler_watcher("RequestResponseCycle", "run_asgi")
_WATCHERS = {
    "socketserver": _watch_socket_server,
    "http.server": _watch_http_server,
    "concurrent.futures.thread": _watch_pool,
    "asyncio.base_events": _watch_tasks,
    "uvicorn.protocols.http.h11_impl": _watch_uvicorn,
    "uvicorn.protocols.http.httptools_impl": _watch_uvicorn,
    "aiohttp.web_protocol": _handler_watcher("RequestHandler", "_handle_request"),
}
for _module, _watcher in _WATCHERS.items():
    host.after_import(_module, _LOSS, _watcher)
