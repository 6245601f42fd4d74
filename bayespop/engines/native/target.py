"""A model laid out for the compiled sampler, and the quadratic that approximates its likelihood."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayespop.engines.native import moves
from bayespop.engines.native.curvature import Curvature, information
from bayespop.engines.native.layout import Layout, lower_entries
from bayespop.engines.native.packing import compress, pack
from bayespop.model.assembly import Model
from bayespop.model.families.kernels import BLOCK, FIELDS
from bayespop.model.terms import matrices


class Quadratic(NamedTuple):
    """An approximation to the log-likelihood, as `Plan` holds it."""

    array: np.ndarray
    centre: np.ndarray


class Target:
    """The posterior in flat arrays, with the few operations that warm-up needs from Python."""

    def __init__(self, model: Model) -> None:
        self.model, self.size, self.count = model, model.structure.size, len(model.estimated)
        pieces = compress(model)
        self.rows = pack(model, pieces)
        self.curvature = Curvature(model, pieces)
        self.offsets = np.array([design.offset for design in model.designs])[..., None]
        self.layout = self._layout()
        self.pattern = self.layout.pattern
        self.priors, self.first_t = self.layout.priors(model)
        self.is_shrunk = np.zeros(self.size, dtype=bool)
        for block in model.estimated:
            self.is_shrunk[block.columns] = True

    def _layout(self) -> Layout:
        model = self.model
        pairs = list(information(model, self.offsets[..., :1] * 0))
        groups = np.arange(len(model.designs))
        for j, k in pairs:
            groups[groups == groups[k]] = groups[j]
        is_sparse = np.zeros(self.size, dtype=bool)
        for _, term, place in model.structure.terms:
            is_sparse[place] = not (term.unpenalised or matrices.is_dense(term.transform))
        links = sparse.csr_array((self.size, self.size))
        if is_sparse.any():
            entries = np.hstack([lower_entries(block) for block in model.blocks])
            first, second = entries[:2].astype(int)
            priors = sparse.coo_array((np.ones(len(first)), (first, second)), links.shape)
            links = self.curvature.links(pairs, is_sparse) + priors + priors.T
        sizes = [predictor.size for predictor in model.structure.predictors]
        return Layout.build(np.repeat(groups, sizes), is_sparse, sparse.csr_array(links))

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients, with room for the tables that are lifted from them."""
        return np.concatenate([coefficients, np.ones(len(self.rows.lift_starts))])

    def likelihood(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood and its gradient."""
        values = self.values(coefficients)
        slopes = np.empty_like(values)
        value = moves.evaluate(self.rows, values, slopes, np.zeros((FIELDS, BLOCK)))
        return value, slopes[: self.size]

    def squares(self, coefficients: np.ndarray) -> np.ndarray:
        """Each block's b'Kb, about its mean."""
        _, first, second = self.priors.entries.T
        b = coefficients - self.priors.means
        terms = self.priors.values * b[first] * b[second] * (2 - (first == second))
        return np.add.reduceat(terms, self.priors.starts[:-1].astype(int)) if len(terms) else terms

    def density(self, coefficients: np.ndarray, t: np.ndarray) -> float:
        """The log posterior of the coefficients given the log variances."""
        value = self.likelihood(coefficients)[0] - self.squares(coefficients) @ np.exp(-t) / 2
        return value if np.isfinite(value) else -np.inf

    def quadratic(self, draws: np.ndarray) -> Quadratic:
        """The quadratic with the mean curvature and gradient of these draws by coefficients."""
        eta = self.curvature.predictors(draws.T) + self.offsets
        curvature = self.curvature.matrix(information(self.model, eta))
        mean = draws.mean(axis=0)
        # Measuring from the fixed effects keeps a large intercept from swamping the marginal.
        centre = np.where(self.is_shrunk, 0.0, mean)
        gradient = np.mean([self.likelihood(b)[1] for b in draws], axis=0)
        shift = gradient + curvature @ (mean - centre)
        for block in self.model.blocks:
            if not block.prior:
                pull = block.structure @ (centre[block.columns] - block.mean)
                shift[block.columns] -= pull / block.variance
        lower = sparse.tril(curvature, format="coo")
        lower.data[lower.row == lower.col] *= 1 + 1e-11  # against rounding, where terms overlap
        return Quadratic(self.layout.store(lower, shift), centre)

    def point(
        self, quadratic: Quadratic, t: np.ndarray, z: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """The Gaussian's point z (by default its mean), and its factor's log determinant."""
        out, factor = np.empty(self.size), np.empty(self.layout.size)
        z = np.zeros(self.size) if z is None else z
        total = moves.approximate(self.pattern, self.priors, quadratic.array, t, z, factor, out)
        return quadratic.centre + out[self.layout.column], total
