"""Counts the rounds of the step's loop, reads the clock at two of them, and ends the trial."""

import atexit
import os
import sys
import time
from contextlib import suppress

from . import peaks
from .order import ORDER, VARIANT, Json, is_first_rank, leave


def _wait_for_devices() -> None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    for array in jax.live_arrays() if jax else ():
        with suppress(RuntimeError):  # it was donated meanwhile
            array.block_until_ready()


class Steps:
    def __init__(self) -> None:
        self.count = 0
        self.first, self.last = ORDER["first"], ORDER["last"]
        self.start_ns = self.first_ns = time.monotonic_ns()
        self.speaks = True
        atexit.register(self._at_exit)
        os.register_at_fork(after_in_child=self._in_fork)

    def step(self, _loop: str) -> None:
        self.count += 1
        if self.count == self.first:
            _wait_for_devices()
            if self.speaks and is_first_rank():
                leave("started", {})
            self.first_ns = time.monotonic_ns()
        elif self.count == self.last:
            self.stop()

    def findings(self) -> Json:
        return {}

    def stop(self) -> None:
        """The other ranks run on until they are killed, so that the first is never left waiting."""
        if self.speaks and is_first_rank():
            _wait_for_devices()
            self._report(has_ended=False)
            leave("stopped", {})
            os._exit(0)

    def _report(self, has_ended: bool) -> None:
        times = {"start_ns": self.start_ns, "first_ns": self.first_ns}
        times["last_ns"] = time.monotonic_ns()
        memory = {"ram_bytes": peaks.ram_bytes(), "gpu_bytes": peaks.gpu_bytes()}
        progress = {"steps": self.count, "ended": has_ended}
        leave("result.json", times | memory | progress | self.findings())

    def _in_fork(self) -> None:
        self.speaks = self.speaks and self.count == 0

    def _at_exit(self) -> None:
        script = os.path.realpath(getattr(sys.modules.get("__main__"), "__file__", None) or "/")
        is_whole_run = not VARIANT["loops"] and script in VARIANT["users_files"]
        if self.speaks and (self.count or is_whole_run) and is_first_rank():
            self._report(has_ended=True)
