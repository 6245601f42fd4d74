"""A committee of networks that differ in their random start, and its held-out predictions.

Each member is one mode of the posterior, so their spread shows where the training cells leave
the answer open (Lakshminarayanan, Pritzel and Blundell 2017).
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from bayespop.estimators.emulation.networks import Network
from bayespop.running.tasks import map_tasks, thread_count

_MEMBERS = 6
_WIDTHS = (32, 32, 32, 32)
# Currents add, so traces are simpler in the factors than in their logarithms; but ratios matter
# too. Members take these Box-Cox powers of the factors in turn.
_POWERS = (1.0, 0.5)
_MOST_BEND = 1.2  # times the largest input, lest a wide population's few largest cells dominate
_DECAYS = (0.002, 0.1, 3.0)  # the least, the first tried, and the most
_STEPS = 700
_FOLDS = 5
_MOST_HELD_OUT = 1000


@dataclass(frozen=True, eq=False)
class Training:
    """The final members, and what committees that had not seen `rows` predicted for them."""

    members: tuple[Network, ...]
    decay: float
    rows: np.ndarray
    predictions: np.ndarray  # (member, held-out cell, output)


@dataclass(frozen=True, eq=False)
class _Job:
    start: Network
    left_out: np.ndarray
    decay: float
    steps: int


def train_committee(
    x: np.ndarray,
    log_sds: np.ndarray,
    y: np.ndarray,
    rng: np.random.Generator,
    executor: Executor | None = None,
) -> Training:
    """Train without each of a few folds, predict those folds, then finish on all cells.

    `x` holds z-scores. `log_sds` are the SDs of those that are of logarithms, and otherwise 0.
    """
    bends = np.minimum(log_sds, _MOST_BEND / np.maximum(x.max(axis=0), 1))
    folds = _folds(len(x), rng)
    steps = min(_STEPS, 200 + len(x))
    # Small products release the GIL too briefly for more threads to help.
    threads = min(thread_count(), max(len(x) // 400, 1))

    def run(jobs: list[_Job], label: str) -> list[Network]:
        work = partial(_train, x, y)
        return map_tasks(work, jobs, executor=executor, threads=threads, label=label)

    def start(fold: np.ndarray, member: int = 0) -> Network:
        bent = bends * _POWERS[member % len(_POWERS)]
        return Network.start(np.delete(x, fold, 0), np.delete(y, fold, 0), bent, _WIDTHS, rng)

    # Under a normal prior of SD 2 on the weights, the decay is a quarter of the variance of the
    # noise. A pilot's held-out error stands for that variance.
    first, (least, guess, most) = folds[0], _DECAYS
    (pilot,) = run([_Job(start(first), first, guess, steps // 2)], "Tuning")
    noise = np.sum((pilot(x[first]) - y[first]) ** 2) / len(first) / pilot.scale**2
    decay = float(np.clip(noise / 4, least, most))

    jobs = [_Job(start(fold, k), fold, decay, steps) for k in range(_MEMBERS) for fold in folds]
    nets = run(jobs, "Training")
    unseen = [net(x[job.left_out]) for net, job in zip(nets, jobs, strict=True)]
    predictions = np.vstack(unseen).reshape(_MEMBERS, -1, y.shape[1])
    chosen = [nets[k * len(folds) + k // len(_POWERS) % len(folds)] for k in range(_MEMBERS)]
    members = run([_Job(net, first[:0], decay, steps // 2) for net in chosen], "Finishing")
    return Training(tuple(members), decay, np.concatenate(folds), predictions)


def _folds(cells: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Enough of five folds to calibrate on: all of a small population, and one of a large."""
    folds = np.array_split(rng.permutation(cells), _FOLDS)
    count = 1 if cells >= 2000 else max(round(600 / cells), 2)
    return [fold[:_MOST_HELD_OUT] for fold in folds[:count]]


def _train(x: np.ndarray, y: np.ndarray, job: _Job) -> Network:
    with threadpool_limits(1):
        kept_x, kept_y = np.delete(x, job.left_out, 0), np.delete(y, job.left_out, 0)
        return job.start.trained(kept_x, kept_y, job.decay, job.steps)
