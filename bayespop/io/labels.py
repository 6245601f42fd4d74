"""Labels of groups and regions, and the one rule by which they match.

A label is text: 1 and 1.0 are both written "1", and stray spaces are dropped. Two labels match
if they are the same text. Failing that, they match if they spell the same number ("01" and 1) or
differ only in case or spaces. A label that could match two others is refused.
"""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespop.errors import InputError, listing, unknown

_WHOLE_NUMBER = re.compile(r"\+?0*([0-9]+)(?:\.0*)?")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_DIGITS = re.compile(r"([0-9]+)")


def label(value: object) -> str:
    """The text by which a value is known as a level or region."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date().isoformat()
    return " ".join(unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).split())


def match_key(text: str) -> str:
    """What is left of a label once case, spaces and the spelling of a number are set aside."""
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else _folded(text)


def own_name(name: str, names: Collection[str], kind: str = "column") -> str:
    """The name itself, or the only one of `names` that matches it."""
    if name in names:
        return name
    similar = [own for own in names if match_key(label(own)) == match_key(label(name))]
    if len(similar) != 1:
        raise unknown(kind, name, names)
    return similar[0]


def in_natural_order(labels: Iterable[str]) -> list[str]:
    """Sort numbers by value and text alphabetically, so that "b2" precedes "B10"."""
    items = list(labels)
    try:
        return sorted(items, key=float)
    except ValueError:
        return sorted(items, key=lambda text: (_DIGITS.sub(_padded, text.casefold()), text))


def factorise(series: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's position among the levels (-1 where missing), and the levels that occur.

    Levels are in natural order, or in a categorical column's own. Labels that look like two
    spellings of one level are refused, unless a categorical column declares them distinct.
    """
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    codes, values = pd.factorize(series, sort=declared)
    labels = [label(value) for value in values.tolist()]
    distinct = [text for text in dict.fromkeys(labels) if text]
    if not pd.api.types.is_numeric_dtype(series):
        _check_spellings(series.name, distinct, declared)
    levels = distinct if declared else in_natural_order(distinct)
    position = {text: index for index, text in enumerate(levels)}
    return _recode(codes, [position.get(text, -1) for text in labels]), tuple(levels)


def locate(series: pd.Series | Sequence[Any], levels: Sequence[str]) -> np.ndarray:
    """Each row's position in `levels`, or -1 where it is missing or matches none of them."""
    codes, values = pd.factorize(pd.Series(series))
    exact = {text: index for index, text in enumerate(levels)}
    similar = _by_key(levels)

    def position(value: object) -> int:
        text = label(value)
        # A number has lost its spelling, so it cannot choose between "1" and "01".
        if isinstance(value, str) and text in exact:
            return exact[text]
        matches = similar.get(match_key(text), [])
        if len(matches) > 1:
            raise InputError(
                f"The label {value!r} could mean any of {listing(matches)}. "
                "Give it as text, spelled exactly like one of them."
            )
        return exact[matches[0]] if matches else -1

    return _recode(codes, [position(value) for value in values.tolist()])


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace(" ", "")


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)


def _recode(codes: np.ndarray, positions: list[int]) -> np.ndarray:
    return np.array([*positions, -1], dtype=np.intp)[codes]


def _by_key(labels: Iterable[str], ending: str = "") -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in labels:
        groups[match_key(text).rstrip(ending)].append(text)
    return groups


def _check_spellings(name: object, labels: list[str], declared: bool) -> None:
    spellings = next((group for group in _by_key(labels, ".").values() if len(group) > 1), None)
    if spellings is None:
        return
    problem = (
        f"Column {name!r} has the labels {listing(spellings)}, which differ only in case, "
        "spaces, leading zeros or a final full stop."
    )
    if not declared:
        raise InputError(
            f"{problem} Spell them alike; or, if they are different levels, rename them or "
            "make the column categorical with .astype('category')."
        )
    warnings.warn(f"{problem} They stay separate, as the column is categorical.", stacklevel=3)
