"""Independent pieces of work, on this machine's threads or on any executor.

::

    seed = resolve_seed(seed)                         # an integer to record, even if None was given
    jobs = list(zip(folds, spawn_seeds(seed, len(folds))))
    scores = map_tasks(partial(score, data), jobs, executor=executor, label="Validating")

    for position, result in completed(work, batches):  # as they finish, e.g. to checkpoint
        ...

Each piece carries its own seed, so results do not depend on which worker ran it. For a cluster,
the function and the items must be picklable.
"""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from numbers import Integral

import numpy as np

from bayespop.errors import InputError
from bayespop.running.progress import progress


def resolve_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that can be recorded to repeat the run."""
    if seed is None:
        return secrets.randbits(32)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, zero or more, not {seed!r}.")
    return int(seed)


def spawn_seeds(seed: int | None, count: int) -> list[np.random.SeedSequence]:
    """Independent seeds for `np.random.default_rng`. The first k do not depend on `count`."""
    return np.random.SeedSequence(resolve_seed(seed)).spawn(count)


def thread_count(threads: int | None = None) -> int:
    """The threads to use: as asked, or one for each core that this process may run on."""
    if threads is None:
        return os.process_cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads must be a whole number, one or more, not {threads!r}.")
    return int(threads)


def completed[Item, Output](
    function: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    executor: Executor | None = None,
    threads: int | None = None,
) -> Iterator[tuple[int, Output]]:
    """Yield each item's position and result as it finishes. An error cancels what is left."""
    work = list(items)
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    workers = min(thread_count(threads), len(work))
    if executor is None and workers <= 1:
        yield from enumerate(map(function, work))
        return
    with ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(workers))
        pending = {pool.submit(function, item): position for position, item in enumerate(work)}
        try:
            for future in as_completed(pending):
                yield pending.pop(future), future.result()
        finally:
            for future in pending:
                future.cancel()


def map_tasks[Item, Output](
    function: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    executor: Executor | None = None,
    threads: int | None = None,
    label: str = "Working",
) -> list[Output]:
    """The result for every item, in order, with a progress bar on terminals."""
    work = list(items)
    results: dict[int, Output] = {}
    with progress(label, len(work)) as advance:
        for position, result in completed(function, work, executor=executor, threads=threads):
            results[position] = result
            advance()
    return [results[position] for position in range(len(work))]
