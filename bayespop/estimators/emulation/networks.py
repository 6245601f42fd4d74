"""Small neural networks, fitted to their posterior mode under a Gaussian prior on the weights."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from bayespop.estimators.emulation.descent import minimise
from bayespop.io.store import stored
from bayespop.running.cache import kernel


@stored("network")
@dataclass(frozen=True, eq=False)
class Network:
    """A linear map plus `scale` times a multilayer perceptron.

    Each layer is a matrix (outputs, inputs + 1) whose last column is the bias. The activation,
    z (1 + tanh z), is smooth and becomes linear, so the network extrapolates linearly.
    An input x enters as (exp(bend x) - 1) / bend, which undoes some or all of a logarithm.
    """

    bends: np.ndarray
    linear: np.ndarray
    scale: float
    layers: tuple[np.ndarray, ...]

    @classmethod
    def start(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        bends: np.ndarray,
        widths: tuple[int, ...],
        rng: np.random.Generator,
    ) -> Self:
        """The least-squares line through (x, y), with random layers for what it leaves."""
        inputs = _inputs(x, bends).T
        linear = np.linalg.lstsq(inputs, y)[0].T
        scale = float(np.sqrt((y - inputs @ linear.T).var(axis=0).sum()))
        layers = tuple(
            rng.normal(0, 0.5 / np.sqrt(before + 1), (after, before + 1)).astype(np.float32)
            for before, after in pairwise([x.shape[1], *widths, y.shape[1]])
        )
        return cls(bends, linear, max(scale, 1e-30), layers)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The outputs (cell, output) at inputs (cell, input)."""
        signal = inputs = _inputs(x, self.bends)
        for layer in self.layers[:-1]:
            z = layer @ signal
            signal = np.vstack([z * (1 + np.tanh(z)), inputs[-1]])
        return (self.linear @ inputs + self.scale * (self.layers[-1] @ signal)).T

    def trained(
        self, x: np.ndarray, y: np.ndarray, decay: float, steps: int, *, logistic: bool = False
    ) -> Self:
        """The network after descending on the loss plus `decay` / 2 times the squared weights.

        The loss is half the squared error, in units of `scale`; or with `logistic`, the negative
        Bernoulli log-likelihood of the perceptron's output as log odds.
        """
        inputs = _inputs(x, self.bends)
        target = y.T if logistic else (y.T - self.linear @ inputs) / self.scale
        loss = _Loss(inputs, target, [layer.shape for layer in self.layers], decay, logistic)
        weights = minimise(loss, np.concatenate([layer.ravel() for layer in self.layers]), steps)
        return replace(self, layers=tuple(loss.split(weights)))


def classifier(x: np.ndarray, event: np.ndarray, rng: np.random.Generator) -> Network:
    """A network whose one output is the log odds of an event."""
    y = event.astype(float)[:, None]
    start = Network.start(x, y, np.zeros(x.shape[1]), (8,), rng)
    start = replace(start, linear=np.zeros_like(start.linear), scale=1.0)
    return start.trained(x, y, decay=0.5, steps=200, logistic=True)


class _Loss:
    """The penalised loss per cell and its gradient, by back-propagation in single precision."""

    def __init__(
        self,
        inputs: np.ndarray,
        target: np.ndarray,
        shapes: list[tuple[int, ...]],
        decay: float,
        logistic: bool,
    ) -> None:
        self.cells = inputs.shape[1]
        self.target = np.ascontiguousarray(target, np.float32)
        self.shapes, self.decay, self.logistic = shapes, decay, logistic
        self.edges = [0, *np.cumsum([rows * columns for rows, columns in shapes]).tolist()]
        hidden = [np.ones((columns, self.cells), np.float32) for _, columns in shapes[1:]]
        self.signals = [inputs.astype(np.float32), *hidden]
        self.slopes = [np.empty_like(signal[:-1]) for signal in hidden]

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        spans = zip(pairwise(self.edges), self.shapes, strict=True)
        return [weights[start:stop].reshape(shape) for (start, stop), shape in spans]

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        layers = self.split(weights)
        value, error = self._misfit(self._forward(layers))
        gradient = self.decay * weights
        value += 0.5 * float(gradient @ weights)
        for depth, part in reversed(list(enumerate(self.split(gradient)))):
            part += error @ self.signals[depth].T
            if depth:
                error = layers[depth][:, :-1].T @ error
                error *= self.slopes[depth - 1]
        return value / self.cells, gradient / self.cells

    def _forward(self, layers: list[np.ndarray]) -> np.ndarray:
        for depth, slope in enumerate(self.slopes):
            active = np.matmul(layers[depth], self.signals[depth], out=self.signals[depth + 1][:-1])
            _activate(active.ravel(), slope.ravel())
        return layers[-1] @ self.signals[-1]

    def _misfit(self, output: np.ndarray) -> tuple[float, np.ndarray]:
        if self.logistic:
            value = np.logaddexp(0, output).sum() - np.vdot(output, self.target)
            return float(value), 0.5 + 0.5 * np.tanh(output / 2) - self.target
        output -= self.target
        return 0.5 * float(np.vdot(output, output)), output


@kernel(error_model="numpy", fastmath={"contract"})
def _activate(values: np.ndarray, slopes: np.ndarray) -> None:
    """Replace z by a = z g, where g = 1 + tanh z, and give its slope, g + a (2 - g).

    NumPy's tanh is slow without AVX-512. This is nine terms of Lambert's continued fraction, in
    single precision, clipped where it reaches 1. Its error is under 1e-5.
    """
    f = np.float32
    for i in range(len(values)):
        z = min(max(values[i], f(-6.297)), f(6.297))
        s = z * z
        above = f(34_459_425) + s * (f(4_729_725) + s * (f(135_135) + s * (f(990) + s)))
        below = f(34_459_425) + s * (f(16_216_200) + s * (f(945_945) + s * (f(13_860) + s * f(45))))
        gate = f(1) + z * above / below
        values[i] *= gate
        slopes[i] = gate + values[i] * (f(2) - gate)


def _inputs(x: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """The bent inputs (input, cell), above a row of ones."""
    bent = np.divide(np.expm1(x * bends), bends, out=x.copy(), where=bends > 0)
    return np.ascontiguousarray(np.vstack([bent.T, np.ones(len(x))]))
