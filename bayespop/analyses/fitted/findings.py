"""What a regression found, in sentences. An effect is clear if its 95% interval or band says so."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from bayespop.io.columns import is_telling
from bayespop.model.families import Parameter
from bayespop.model.terms.base import Term
from bayespop.model.terms.linear import Factor, Linear
from bayespop.posterior.effects import effect
from bayespop.posterior.sample import Placed, Posterior
from bayespop.posterior.summaries import equal_tailed
from bayespop.reporting.numbers import interval, joined

_QUOTED_SLOPES = 3
_LEVEL = re.compile(r"(?:C\()?([^:\[]+?)\)?\[T\.([^\]]+)\]")


def describe(posterior: Posterior, parameter: Parameter) -> str:
    """A paragraph on one parameter."""
    predictor = next(p for p in posterior.structure.predictors if p.parameter == parameter.name)
    if not predictor.columns:
        draws = posterior.values(posterior.find("linear", parameter.name))[:, 0]
        value = _estimate(parameter.link.inverse(draws))
        return f"{_subject(posterior, parameter)} is taken as constant, at {value}."
    phrases: list[str] = []
    curved: list[str] = []
    unclear: list[str] = []
    straight: list[str] = []
    lines: set[str] = set()  # the linear terms, which come first, and take a smooth's trend from it
    for placed in posterior.terms():
        term = placed.term
        if placed.parameter != parameter.name or not term.columns:
            continue
        if term.kind == "groups":
            phrases.append(_groups(posterior, placed))
            continue
        table = effect(posterior, placed)
        if isinstance(linear := term.basis, Linear):
            table["where"], lines = _conditions(linear), set(linear.names)
            alone = np.array([bool(members) for members in linear.members])
            for name, among in _levels_without_reference(linear).items():
                phrases.append(f"is estimated separately for each {name}")
                alone &= ~among
            for name, among in _shared_columns(linear).items():
                jointly = _excludes_zero(posterior.values(placed)[:, among])
                (curved if jointly else unclear).append(name)
                alone &= ~among
            slopes = table[alone].set_index("coefficient")
            clear = (slopes["lower"] > 0) | (slopes["upper"] < 0)
            phrases += _slopes(slopes[clear], parameter.link.name, _references(term))
            unclear += _listed(slopes[~clear])
        elif term.kind == "regions" and table["class"].any():
            above, below = (table["class"] > 0).sum(), (table["class"] < 0).sum()
            counts = f"{above} of {len(table):,} regions {'lies' if above == 1 else 'lie'} above"
            phrases.append(f"differs by {_name(term)}: {counts} the average, and {below} below")
        elif term.kind != "regions" and (table["band_lower"] * table["band_upper"] > 0).any():
            curved.append(_name(term))
        elif term.kind == "curve" and _name(term) in lines:
            straight.append(_name(term))
        else:
            unclear.append(_name(term))
    if curved:
        phrases.insert(0, f"varies with {joined(list(dict.fromkeys(curved)), limit=6)}")
    if names := [name for name in dict.fromkeys(unclear) if name not in curved]:
        phrases.append(f"shows no clear effect of {joined(names, 'or', limit=6)}")
    if straight:
        phrases.append(f"shows no clear departure from a line in {joined(straight, 'or', limit=6)}")
    subjects = [_subject(posterior, parameter), *["It"] * len(phrases)]
    return " ".join(f"{who} {what}." for who, what in zip(subjects, phrases, strict=False))


def _subject(posterior: Posterior, parameter: Parameter) -> str:
    """Such as "The SD of log potassium (sigma)"."""
    response, meaning = posterior.structure.response, re.split("[,:]", parameter.meaning)[0]
    if meaning.endswith(" y"):
        return f"The {meaning[:-1]}{response.name} ({parameter.name})"
    if meaning.endswith("the event"):
        event = f" = {response.event}" if is_telling(response.event) else ""
        return f"The probability of {response.name}{event}"
    return f"The {meaning} ({parameter.name}) of {response.name}"


def _name(term: Term) -> str:
    name = joined(term.basis.columns) + " jointly" * (len(term.basis.columns) > 1)
    if term.by is None:
        return name
    return f"{name} {'within' if term.by.levels else 'on the slope of'} {term.by.name}"


def _estimate(draws: np.ndarray) -> str:
    lower, upper = map(float, equal_tailed(draws))
    return interval(float(np.median(draws)), lower, upper)


def _groups(posterior: Posterior, placed: Placed) -> str:
    values = posterior.values(placed)
    among = f"an SD among these {values.shape[1]:,} of {_estimate(values.std(axis=1))}"
    return f"has random effects of {_name(placed.term)}, with {among}"


def _references(term: Term) -> dict[str, str]:
    """For each coefficient that compares two levels of a factor, the reference level."""
    factors = term.basis.factors if isinstance(term.basis, Linear) else ()
    return {
        name: level
        for factor in factors
        for level in factor.levels
        if f"[T.{level}]" not in factor.suffixes
        for name in factor.names(full=False)
    }


def _conditions(linear: Linear) -> list[str]:
    """For each coefficient, where it holds: its interactions are zero there. "" is everywhere."""
    interactions = {members for members in linear.members if len(members) > 1}

    def condition(members: frozenset[int]) -> str:
        others = sorted(
            {i for higher in interactions if members < higher for i in higher - members}
        )
        return f"where {joined([_zero(linear.factors[i]) for i in others])}" if others else ""

    found = {members: condition(members) for members in set(linear.members)}
    return [found[members] for members in linear.members]


def _zero(factor: Factor) -> str:
    """In words, where all of a factor's columns are zero."""
    if factor.coding is None:
        return f"{factor.name} is 0"
    uncoded = np.array(factor.levels)[~factor.coding.any(axis=1)]
    return f"{factor.expression.name} is {uncoded[0] if len(uncoded) else 'averaged over'}"


def _levels_without_reference(linear: Linear) -> dict[str, np.ndarray]:
    """The coefficients of `0 + group`, which are intercepts and compare nothing."""
    terms = [[i for i, _ in each] for each in linear.products if each and all(f for _, f in each)]
    return {
        joined([linear.factors[i].expression.name for i in term]): np.array(
            [members == set(term) for members in linear.members]
        )
        for term in terms
    }


def _shared_columns(linear: Linear) -> dict[str, np.ndarray]:
    """The coefficients of each column that has several forms, none of which moves on its own."""
    reads = [factor.expression.columns for factor in linear.factors]
    forms = Counter(name for columns in reads for name in columns)
    return {
        name: np.array([any(name in reads[i] for i in members) for members in linear.members])
        for name, count in forms.items()
        if count > 1
    }


def _excludes_zero(draws: np.ndarray) -> bool:
    """Whether zero lies outside the ellipsoid that holds 95% of the draws [draw, coefficient]."""
    points = (np.vstack([draws, np.zeros(draws.shape[1])]) - draws.mean(axis=0)) / draws.std(axis=0)
    precision = np.linalg.pinv(points[:-1].T @ points[:-1], hermitian=True)
    distances = (points @ precision * points).sum(axis=1)
    return bool(distances[-1] > np.quantile(distances[:-1], 0.95))


def _listed(slopes: pd.DataFrame) -> list[str]:
    return [
        _LEVEL.sub(r"\1 \2", str(name)) + (f" ({where})" if where else "")
        for name, where in slopes["where"].items()
    ]


def _slopes(slopes: pd.DataFrame, link: str, references: dict[str, str]) -> list[str]:
    """The clearest coefficients with their intervals, then the names of the rest."""
    ordered = slopes.iloc[np.argsort(-(slopes["mean"] / slopes["sd"]).abs().to_numpy())]
    phrases = []
    for name, row in ordered.head(_QUOTED_SLOPES).iterrows():
        values, rising = row[["mean", "lower", "upper"]].astype(float), row["mean"] > 0
        size = f"a coefficient of {interval(*values)}"
        if link != "identity" and 1e-3 < abs(row["mean"]) < 7:
            ratio = "an odds ratio" if link == "logit" else "a ratio"
            size = f"{ratio} of {interval(*np.exp(values))}"
        if (level := _LEVEL.fullmatch(name)) and name in references:
            levels = f"{level[1]} {level[2]} than {references[name]}"
            direction = f"is {'higher' if rising else 'lower'} for {levels}"
        elif re.search(r"[:\[]", name):  # an interaction or a basis has no direction of its own
            direction = f"depends on {name}"
        else:
            direction = f"{'rises' if rising else 'falls'} with {name}"
            size += " per unit"
        phrases.append(f"{direction} {row['where']}".rstrip() + f", with {size}")
    if rest := _listed(ordered.iloc[_QUOTED_SLOPES:]):
        phrases.append(f"also depends on {joined(rest, limit=5)}")
    return phrases
