"""From formulas and a table to one immutable Model, which any engine can sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespop.errors import InputError, listing
from bayespop.io.columns import as_frame, is_missing, require_complete
from bayespop.io.identifiers import is_labelling
from bayespop.io.maps import as_map
from bayespop.model import syntax
from bayespop.model.blocks import Assigner, Block, Choices
from bayespop.model.families import Family, family_named
from bayespop.model.formula import Formula, parse, sides
from bayespop.model.observed import Observed
from bayespop.model.predictors import build_predictor
from bayespop.model.response import Response, response_parts
from bayespop.model.separation import separating
from bayespop.model.structure import Design, Structure
from bayespop.model.terms.base import Setting
from bayespop.model.terms.linear import INTERCEPT, Linear

MAX_COEFFICIENTS = 100_000
MAX_DENSE_COEFFICIENTS = 3_000


@dataclass(frozen=True, eq=False)
class Model:
    """A structure, the rows that it is fitted to, and its priors."""

    structure: Structure
    data: pd.DataFrame
    observed: Observed
    designs: tuple[Design, ...]
    blocks: tuple[Block, ...]
    start: np.ndarray  # coefficients that are zero but for rough intercepts
    dropped: int = 0  # incomplete rows that were left out on request

    @property
    def estimated(self) -> list[Block]:
        """The blocks whose variances are estimated, in the order of `structure.variances`."""
        return [block for block in self.blocks if block.prior]

    @property
    def flat(self) -> np.ndarray:
        """Which coefficients have no prior."""
        flat = np.ones(len(self.start), dtype=bool)
        for block in self.blocks:
            flat[block.columns] = False
        return flat

    def separated_by(self) -> tuple[str, ...]:
        """The linear terms and trends of mu whose size only their priors limit."""
        free = np.concatenate(
            [np.arange(t.size) < t.unpenalised for _, t, _ in self.structure.terms]
        )
        return separating(self.structure, self.designs[0], self.observed, free)

    def predictors(self, coefficients: np.ndarray) -> np.ndarray:
        """Every linear predictor in every row: an array of parameters by rows."""
        return self.structure.evaluate(self.designs, coefficients)

    def log_posterior(self, coefficients: np.ndarray, log_variances: np.ndarray) -> float:
        """The log density of these values, up to a constant: the definition of the model."""
        rows = self.structure.family.log_density(self.observed, self.predictors(coefficients))
        total, values = rows @ self.observed.weights, iter(log_variances)
        for block in self.blocks:
            t = next(values) if block.prior else np.log(block.variance)
            b = coefficients[block.columns] - block.mean
            total -= (len(b) * t + b @ block.structure @ b * np.exp(-t)) / 2
            if block.prior:
                shape, rate, power, knee = block.prior
                total -= shape * t + rate * np.exp(-t) + power * np.log1p(knee * np.exp(-t))
        return float(total)

    def draw_prior(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and variances from the prior. Flat coefficients stay at their start."""
        coefficients, variances = np.tile(self.start, (count, 1)), []
        for block in self.blocks:
            variance = np.full(count, block.variance)
            if block.prior:
                shape, rate, power, knee = block.prior
                scale = knee * rng.gamma(power - shape, size=count) if power else rate
                variance = scale / np.maximum(rng.gamma(shape, size=count), 1e-300)
                variances.append(variance)
            draws = block.standard_draws(rng, count)
            coefficients[:, block.columns] = block.mean + np.sqrt(variance)[:, None] * draws
        return coefficients, np.reshape(variances, (-1, count)).T


def build_model(
    formula: str,
    data: Any,
    family: str = "normal",
    formulas: Mapping[str, str | None] | None = None,
    *,
    regions: Any = None,
    priors: Any = None,
    event: object = None,
    weights: str | None = None,
    trials: str | int | None = None,
    drop_missing: bool = False,
) -> Model:
    """Check the input and build the model. The arguments are those of `bayespop.fit`."""
    distribution, choices, table = family_named(family), Choices.read(priors), as_frame(data)
    outcome, right = sides(formula)
    if outcome is None:
        raise InputError(f"The formula {formula!r} has no response. Write it as 'y ~ {right}'.")
    parts = response_parts(outcome, weights, trials)
    reads = {name: syntax.columns_in(text) for name, text in parts.items()}
    reserved = [column for columns in reads.values() for column in columns]
    table = syntax.with_columns(table, reserved)
    texts = _texts(distribution, right, formulas or {})
    parsed = {name: _terms(text, name, table, reserved) for name, text in texts.items()}

    covariates = [column for each in parsed.values() for column in each.columns]
    if (own := set(reads.get("y", ()))) and own <= set(covariates):
        raise InputError(f"{listing(own)} is the response, so it cannot also be a covariate.")
    table = syntax.with_columns(table, [*reserved, *covariates])
    needed = [c for name in reads.keys() - {"lower", "upper"} for c in reads[name]] + covariates
    rows = require_complete(table, sorted(needed, key=table.columns.get_loc), drop=drop_missing)
    if drop_missing and reads.get("lower") and reads["upper"]:  # one missing bound is just open
        rows = rows[~np.all([is_missing(rows[c]) for c in reads["lower"] + reads["upper"]], axis=0)]
    response = Response.build(outcome, parts, rows, distribution, event)
    observed = response.observe(rows)
    _check_variation(response, observed)

    chart = None if regions is None else as_map(regions)
    built = []
    for name, terms in parsed.items():
        # A prior that the user puts on the intercept is for the one that is reported.
        centred = choices.find(name, INTERCEPT, "coefficients") is None
        setting = Setting(rows, chart, terms.intercept, centred, choices.bayesx, observed.weights)
        built.append(build_predictor(name, texts[name], terms, setting))
    structure = Structure(response, tuple(predictor for predictor, _ in built))
    _check_size(structure)
    designs = structure.designs(rows)
    blocks, start = _priors(structure, designs, observed, [c for _, c in built], choices)
    structure = Structure(
        response,
        structure.predictors,
        tuple(block.name for block in blocks if block.prior),
        tuple((block.name, block.description) for block in blocks),
        tuple((block.name, block.variance) for block in blocks if not block.prior),
    )
    model = Model(structure, rows, observed, designs, blocks, start, len(table) - len(rows))
    if names := separating(structure, designs[0], observed, model.flat):
        raise InputError(
            f"{response.name!r} is separated by {listing(names)}: the fit improves without end as "
            "their coefficients grow, so flat priors give no posterior. Use the default priors, or "
            "give those coefficients a Normal prior."
        )
    return model


def _texts(family: Family, mu: str, formulas: Mapping[str, str | None]) -> dict[str, str]:
    names = [parameter.name for parameter in family.parameters]
    given = {name: text for name, text in formulas.items() if text is not None}
    for name in given.keys() - set(names[1:]):
        raise InputError(
            f"The {family.name} family takes no formula for {name}. Its parameters are "
            f"{listing(names)}, and the main formula is that of mu."
        )
    return {name: given.get(name, "1") for name in names} | {"mu": mu}


def _terms(text: str, parameter: str, table: pd.DataFrame, reserved: list[str]) -> Formula:
    left, right = sides(text)
    if left not in (None, parameter):
        raise InputError(f"The formula for {parameter} takes only terms: write {right.strip()!r}.")
    formula = parse(right, table.columns, reserved)
    unnamed = set(formula.columns) - formula.named
    for name in filter(lambda name: is_labelling(table[name]), sorted(unnamed)):
        quoted = syntax.quoted(name)
        raise InputError(
            f"The dot takes in {name!r}, which looks like an identifier. Write '. - {quoted}', "
            f"adding re({quoted}) if subjects repeat, or '. + {quoted}' if it is a covariate."
        )
    return formula


def _check_variation(response: Response, observed: Observed) -> None:
    counted = observed.take(observed.weights > 0)
    if not len(counted):
        raise InputError(f"Every weight in {response.weights!r} is zero. Give some rows weight.")
    shares = counted.y / counted.trials
    if np.ptp(shares) == 0 and not (response.trials and 0 < shares[0] < 1):
        raise InputError(
            f"The response {response.name!r} is constant: it is {counted.y[0]:g} in every row "
            "that counts. There is nothing to fit."
        )
    if np.isinf(counted.lower).all() or np.isinf(counted.upper).all():
        raise InputError(
            f"Every row of {response.text} is censored on one side. Check its condition."
        )


def _check_size(structure: Structure) -> None:
    dense = sum(t.size for _, t, _ in structure.terms if t.kind not in ("regions", "groups"))
    if structure.size > MAX_COEFFICIENTS or dense > MAX_DENSE_COEFFICIENTS:
        raise InputError(
            f"The model has {structure.size:,} coefficients, {dense:,} of them in linear terms and "
            f"smooths. The limits are {MAX_COEFFICIENTS:,} and {MAX_DENSE_COEFFICIENTS:,}. "
            "Use fewer knots or terms."
        )


def _priors(
    structure: Structure,
    designs: tuple[Design, ...],
    observed: Observed,
    covariances: list[np.ndarray],
    choices: Choices,
) -> tuple[tuple[Block, ...], np.ndarray]:
    """The blocks, and coefficients to start from."""
    family = structure.family
    centres, units = family.scales(observed, [design.offset for design in designs])
    start = np.zeros(structure.size)
    for k, (predictor, place) in enumerate(
        zip(structure.predictors, structure.slices, strict=True)
    ):
        first = predictor.terms[0].basis
        if isinstance(first, Linear) and first.products[0] == ():
            start[place.start] = centres[k]
        else:  # the other terms must also carry the parameter's level
            units[k] = float(np.hypot(units[k], centres[k]))
    assigners = {
        parameter.name: Assigner(parameter, centres[k], units[k], covariances[k], choices)
        for k, parameter in enumerate(family.parameters)
    }
    blocks: list[Block] = []
    for name, term, place in structure.terms:
        blocks += assigners[name].blocks(term, place.start)
    choices.check_all_used()
    return tuple(blocks), start
