"""Share a population among threads or machines, and keep finished batches for resuming."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import psutil

from bayespop import __version__
from bayespop.errors import InputError
from bayespop.io import store
from bayespop.running.progress import progress
from bayespop.running.tasks import completed, thread_count

from .experiment import Batch, Experiment

_BATCH_CELLS = 512
_BATCH_BEATS = 200_000  # a few seconds of work, which is what an interruption loses
_BATCH_RECORDED_BEATS = 2_000  # bounds the memory for the solver's steps
_BYTES_PER_BEAT = 40_000  # of those steps, for one cell
_CLUSTER_WORKERS = 16  # assumed, since an executor does not say how many it has
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Checkpoint:
    """A folder with a file for each finished batch of one simulation."""

    def __init__(self, folder: str | os.PathLike[str], identity: str) -> None:
        self.folder, self.identity = Path(folder).expanduser(), identity
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep a checkpoint in {str(folder)!r}: {error.strerror}. Give a folder."
            ) from error

    def finished(self) -> Iterator[tuple[np.ndarray, Batch]]:
        """The positions and results of the cells that are already done."""
        for path in sorted(self.folder.glob("cells-*.nc")):
            if not path.name.startswith(f"cells-{self.identity}-"):
                raise InputError(
                    f"The checkpoint {str(self.folder)!r} belongs to another simulation: the cell, "
                    "factors, protocol or settings differ. If the factors are drawn at random, fix "
                    "their seed. Otherwise give another folder, or delete this one."
                )
            try:
                yield store.read(path)
            except InputError:  # a damaged batch is simulated again
                continue

    def keep(self, cells: np.ndarray, batch: Batch) -> None:
        """Write one batch, atomically."""
        store.write((cells, batch), self.folder / f"cells-{self.identity}-{cells[0]}.nc")


def run_population(
    experiment: Experiment,
    factors: np.ndarray,
    states: np.ndarray | None,
    threads: int | None,
    executor: Executor | None,
    checkpoint: str | os.PathLike[str] | None,
) -> Batch:
    """Simulate every row of factors. The result does not depend on how the work is shared."""
    count, size = len(factors), len(experiment.variant.cell.states)
    require_memory(experiment, count)
    traces = np.empty((len(experiment.kept), count, len(experiment.times)))
    whole, done = Batch({}, np.empty((count, size)), traces), np.zeros(count, bool)
    saved = (
        None
        if checkpoint is None
        else Checkpoint(checkpoint, _identity(experiment, factors, states))
    )

    with progress("Simulating", count) as advance:

        def collect(cells: np.ndarray, batch: Batch) -> None:
            for name, column in batch.markers.items():
                whole.markers.setdefault(name, np.empty(count))[cells] = column
            whole.states[cells], whole.traces[:, cells] = batch.states, batch.traces
            done[cells] = True
            advance(len(cells))

        for cells, batch in saved.finished() if saved else ():
            collect(cells, batch)
        left = np.flatnonzero(~done)
        workers = thread_count(threads) if executor is None else _CLUSTER_WORKERS
        step = _batch_size(experiment, len(left), workers)
        groups = [left[start : start + step] for start in range(0, len(left), step)]
        jobs = [(factors[cells], None if states is None else states[cells]) for cells in groups]
        work = functools.partial(_run, experiment)
        for position, batch in completed(work, jobs, executor=executor, threads=threads):
            if saved:
                saved.keep(groups[position], batch)
            collect(groups[position], batch)
    return whole


def require_memory(experiment: Experiment, count: int) -> None:
    """Refuse traces that would not fit in the free memory."""
    needed: float = 8 * count * len(experiment.kept) * experiment.samples
    needed += 8 * _BYTES_PER_BEAT * _recorded_beats(experiment)  # for the smallest batch
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    if needed > 0.8 * free:
        raise InputError(
            f"Traces of {experiment.samples:,} samples for {count:,} cells need "
            f"{needed / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB of memory is free. Keep only the "
            "biomarkers with traces=False, give a longer interval=, or keep fewer beats."
        )


def _run(experiment: Experiment, job: tuple[np.ndarray, np.ndarray | None]) -> Batch:
    return experiment.run(*job)


def _recorded_beats(experiment: Experiment) -> float:
    seconds = (experiment.protocol.end - experiment.record_from) / 1000
    return max(len(experiment.watched[0]), seconds)


def _batch_size(experiment: Experiment, cells: int, workers: int) -> int:
    """A multiple of eight cells, in batches that the workers can share evenly."""
    protocol = experiment.protocol
    beats = max(len(protocol.stimuli), protocol.end / 1000) + protocol.settle_beats
    most = min(
        _BATCH_CELLS, _BATCH_BEATS / beats, _BATCH_RECORDED_BEATS / _recorded_beats(experiment)
    )
    batches = workers * max(1, np.ceil(cells / most / workers))
    return 8 * max(1, int(np.ceil(cells / batches / 8)))


def _identity(experiment: Experiment, factors: np.ndarray, states: np.ndarray | None) -> str:
    digest = hashlib.sha256(
        repr((__version__, dataclasses.astuple(experiment), factors.shape)).encode()
    )
    for array in (factors, states):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()[:16]
