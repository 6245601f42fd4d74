"""The error that bad input raises, and the phrases its messages share."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """Input that bayespop cannot use. The message names the value and the remedy."""


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values and count the rest."""
    items = [str(value) for value in values]
    shown = ", ".join(repr(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the choices, with the nearest of them."""
    names = [str(choice) for choice in choices]
    folded = {choice.casefold(): choice for choice in names}
    near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
    return InputError(f"Unknown {kind} {str(name)!r}.{hint} Choose from {listing(names, 20)}.")


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse anything but a whole number within limits."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def check_number(
    value: object,
    name: str,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
) -> float:
    """The value as a finite float within the limits."""
    if isinstance(value, Real) and above < float(value) < below and float(value) >= least:
        return float(value)
    limits = {"above": above, "at least": least, "below": below}
    wanted = " and".join(f" {word} {x:g}" for word, x in limits.items() if math.isfinite(x))
    raise InputError(f"{name} must be a finite number{wanted}, not {value!r}.")
