"""Records each process group of torch.distributed as it is made. Collectives need no hook.

gloo runs a group's collectives on threads that it starts for that group, so those threads tell
which group a collective belongs to. trace/model/process_groups.h reads the event.
"""

import functools
import os
from types import ModuleType
from typing import Any

import _gapscope_host as host

_NO_GROUPS = "process groups were not recorded, so collectives are matched by their times alone"

_seen_threads: set[int] = set()


def _new_threads() -> list[int]:
    running = {int(name) for name in os.listdir("/proc/self/task")}
    started = sorted(running - _seen_threads)
    _seen_threads.clear()
    _seen_threads.update(running)
    return started


def _record_group(name: str, group: Any, is_world: bool, threads: list[int]) -> None:
    attributes = {"group": str(name), "size": group.size(), "threads": threads}
    if is_world:
        attributes["rank"] = group.rank()
    now_ns = host.now_ns()
    host.record("range", "process group", now_ns, now_ns, role="profiler", attributes=attributes)


def _hook_groups(module: ModuleType) -> None:
    def note_new(name: str, group: Any) -> None:
        _record_group(name, group, not module.is_initialized(), _new_threads())

    if module.is_initialized():  # the recording began late, and whose the threads are is lost
        _new_threads()
        for group, name in module._world.pg_names.items():
            _record_group(name, group, group is module._world.default_pg, [])

    register = module._register_process_group
    note = host.guarded(_NO_GROUPS, note_new)

    @functools.wraps(register)
    def register_group(name: str, group: Any) -> Any:
        result = register(name, group)
        note(name, group)
        return result

    setattr(module, "_register_process_group", register_group)  # noqa: B010


host.after_import("torch.distributed.distributed_c10d", _NO_GROUPS, _hook_groups)
