"""A job of many ranks: a summary of each file, then their merge. See docs/ranks.md."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from . import _native
from ._errors import InputError
from ._trace import Analysis, settle

if TYPE_CHECKING:
    from distributed import Client


class Job(Analysis):
    """What `load_job` returns. It holds the report, and no events."""

    def __init__(self, path: Path, report: _native.Value) -> None:
        self.path = path
        self._report = report

    @cached_property
    def _analysis(self) -> _native.Value:
        return self._report


def _settle(file: bytes) -> None:
    with suppress(InputError):  # reading it meets the same fault, and reports it
        settle(Path(os.fsdecode(file)))


def _summarize(folder: bytes, file: bytes) -> tuple[bytes, bytes]:
    """The summary, or why there is none. It runs on a worker, whose own folder may be another."""
    path = os.path.join(folder, file)
    _settle(path)
    try:
        return _native.call("summarize", path).texts()[0], b""
    except InputError as error:
        shown_path, shown_file = (each.decode(errors="replace") for each in (path, file))
        return b"", str(error).replace(shown_path, shown_file).encode()


def _report_on_cluster(paths: list[bytes], client: Client) -> _native.Value:
    files = _native.call("job_files", *paths).texts()
    futures = client.map(_summarize, [os.getcwdb()] * len(files), files, pure=False)
    pending: dict[bytes, list[object]] = {}
    for file, future in zip(files, futures, strict=True):
        pending.setdefault(file, []).append(future)
    del futures  # so that the cluster forgets each summary once it is merged

    def fetch(file: bytes) -> tuple[bytes, bytes]:
        if not pending.get(file):
            return b"", file + b" appeared only after the work had begun"
        summary: tuple[bytes, bytes] = client.gather(pending[file].pop())
        return summary

    return _native.call("merge_summaries", *paths, answer=fetch)


def load_job(*paths: str | os.PathLike[str], client: Client | None = None) -> Job:
    """Analyse the files or folders of one job's ranks, on local threads or on a Dask cluster."""
    if not paths:
        raise InputError("no trace was given; name the job's files, or their folder")
    encoded = [os.fsencode(path) for path in paths]
    if client is not None:
        return Job(Path(paths[0]), _report_on_cluster(encoded, client))
    for file in _native.call("job_files", *encoded).texts():
        _settle(file)
    return Job(Path(paths[0]), _native.call("report_on_job", *encoded))
