"""Drugs that block channels, with concentrations that always carry their unit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bayespop.errors import InputError, check_number, unknown
from bayespop.io.store import stored

_NANOMOLAR = {"pM": 1e-3, "nM": 1.0, "uM": 1e3, "mM": 1e6, "M": 1e9}
_CONCENTRATION = re.compile(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*(\D\S*)\s*", re.IGNORECASE)


def nanomolar(unit: str) -> float:
    """The size of a unit of concentration, such as nM or nmol/L."""
    name = re.sub("mol/[lL]$", "M", re.sub("[µμ]", "u", str(unit)))
    if name not in _NANOMOLAR:
        raise unknown("unit", unit, _NANOMOLAR)
    return _NANOMOLAR[name]


def concentration(text: object, name: str) -> float:
    """A concentration such as ``"1.5 uM"``, in nM."""
    match = _CONCENTRATION.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        raise InputError(f"{name} must be a number with its unit, such as '30 nM', not {text!r}.")
    return float(match[1]) * nanomolar(match[2])


@stored("drug")
@dataclass(frozen=True)
class Drug:
    """A pore blocker, which multiplies each target by 1 / (1 + (dose / IC50)^hill).

    Attributes
    ----------
    name
        For titles and axes.
    targets
        For each variable of the cell that it blocks, the IC50 with its unit (pM, nM, uM, mM or M),
        or a pair of that and the Hill coefficient, which is otherwise 1.

    Examples
    --------
    >>> bp.Drug("example", {"gKr": "30 nM", "gCaL": ("2 uM", 1.2)})
    """

    name: str
    targets: Mapping[str, str | tuple[str, float]]

    def __post_init__(self) -> None:
        if not (isinstance(self.targets, Mapping) and self.targets):
            raise InputError("A drug needs targets, such as {'gKr': '30 nM'}.")
        object.__setattr__(self, "targets", dict(self.targets))
        self.potencies()

    def potencies(self) -> dict[str, tuple[float, float]]:
        """The IC50 in nM and the Hill coefficient of each target."""
        found = {}
        for target, given in self.targets.items():
            text, hill = (
                given if isinstance(given, tuple | list) and len(given) == 2 else (given, 1)
            )
            label = f"The IC50 of {target}"
            found[target] = (
                check_number(concentration(text, label), label, above=0),
                check_number(hill, f"The Hill coefficient of {target}", above=0, below=20),
            )
        return found

    def remaining(self, dose: float) -> dict[str, float]:
        """The share of each target that a dose in nM leaves unblocked."""
        return {
            name: 1 / (1 + (dose / ic50) ** hill) for name, (ic50, hill) in self.potencies().items()
        }
