"""A map: labelled regions, which of them are neighbours, and their outlines if known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayespop.errors import InputError, check_number, listing
from bayespop.io.columns import refuse
from bayespop.io.labels import label, locate
from bayespop.io.store import stored

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class Contiguity:
    """When polygons are neighbours. See `read_map`."""

    tolerance: float | None = None
    corners: bool = False

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            check_number(self.tolerance, "tolerance", least=0)


@stored("outlines")
@dataclass(frozen=True, eq=False)
class Outlines:
    """Closed rings of points. Outer rings run anticlockwise, and holes clockwise."""

    points: np.ndarray  # (points, 2), ring after ring
    sizes: np.ndarray  # the number of points in each ring
    owners: np.ndarray  # the position of each ring's region

    def rings(self) -> list[np.ndarray]:
        """The points of each ring."""
        return np.split(self.points, np.cumsum(self.sizes)[:-1])


class MapCheck(NamedTuple):
    """How a map hangs together, and how a column of labels fits it."""

    components: tuple[tuple[str, ...], ...]
    islands: tuple[str, ...]
    unmatched: tuple[str, ...]  # labels in the data that are not on the map
    empty: tuple[str, ...]  # regions without data

    def __repr__(self) -> str:
        sizes = [str(len(component)) for component in self.components]
        more = ", ..." if len(sizes) > 8 else ""
        return "\n".join(
            [
                f"Connected parts: {len(sizes)} (of {', '.join(sizes[:8])}{more} regions)",
                f"Islands: {listing(self.islands) or 'none'}",
                f"Labels not on the map: {listing(self.unmatched) or 'none'}",
                f"Regions without data: {listing(self.empty) or 'none'}",
            ]
        )


@stored("map")
@dataclass(frozen=True, eq=False, repr=False)
class Map:
    """Labelled regions and their neighbours, as returned by `read_map`.

    Attributes
    ----------
    regions : tuple of str
        The labels, in the order of the source.
    edges : ndarray of shape (pairs, 2)
        Each pair of neighbours once, as positions in `regions`, the smaller first.
    weights : ndarray of shape (pairs,)
        The strength of each link: 1, unless the source gives weights.
    outlines : Outlines or None
        The borders, if the source has them. See `polygons`.
    """

    regions: tuple[str, ...]
    edges: np.ndarray
    weights: np.ndarray
    outlines: Outlines | None = None

    def __len__(self) -> int:
        return len(self.regions)

    def __repr__(self) -> str:
        return (
            f"<Map: regions {len(self):,}, pairs of neighbours {len(self.edges):,}, "
            f"connected parts {len(self.components):,}, islands {len(self.islands):,}, "
            f"{'with' if self.outlines else 'no'} polygons>"
        )

    @property
    def neighbours(self) -> Mapping[str, tuple[str, ...]]:
        """The labels of each region's neighbours."""
        return MappingProxyType(self._neighbours)

    @cached_property
    def _neighbours(self) -> dict[str, tuple[str, ...]]:
        found: dict[str, list[str]] = {region: [] for region in self.regions}
        for first, second in self.edges.tolist():
            found[self.regions[first]].append(self.regions[second])
            found[self.regions[second]].append(self.regions[first])
        return {region: tuple(labels) for region, labels in found.items()}

    @property
    def polygons(self) -> dict[str, list[np.ndarray]] | None:
        """Each region's closed rings of (x, y) points, or None for a map without borders."""
        if self.outlines is None:
            return None
        found: dict[str, list[np.ndarray]] = {region: [] for region in self.regions}
        for owner, ring in zip(self.outlines.owners, self.outlines.rings(), strict=True):
            found[self.regions[owner]].append(ring)
        return found

    @cached_property
    def component_codes(self) -> np.ndarray:
        """For each region, the position of its connected part in `components`."""
        from scipy.sparse.csgraph import connected_components

        _, codes = connected_components(self.adjacency(), directed=False)
        by_size = np.argsort(-np.bincount(codes), kind="stable")
        return np.argsort(by_size)[codes]

    @cached_property
    def components(self) -> tuple[tuple[str, ...], ...]:
        """The regions of each connected part, largest part first. An island is a part."""
        parts: list[list[str]] = [[] for _ in range(self.component_codes.max() + 1)]
        for region, code in zip(self.regions, self.component_codes, strict=True):
            parts[code].append(region)
        return tuple(map(tuple, parts))

    @property
    def islands(self) -> tuple[str, ...]:
        """The regions that have no neighbour."""
        return tuple(region for region, others in self.neighbours.items() if not others)

    def adjacency(self) -> sparse.csr_array:
        """The symmetric sparse matrix of the links' weights, in the order of `regions`."""
        from scipy import sparse

        rows, columns = np.vstack([self.edges, self.edges[:, ::-1]]).T
        return sparse.csr_array((np.tile(self.weights, 2), (rows, columns)), shape=(len(self),) * 2)

    def locate(self, labels: pd.Series | Sequence[Any]) -> np.ndarray:
        """The position of each label in `regions`. A label that is not on the map is an error."""
        series = pd.Series(labels)
        codes = locate(series, self.regions)
        if (codes < 0).any():
            unmatched = listing(map(label, series[codes < 0].unique()))
            remedy = (
                f"Unknown regions: {unmatched}. The map has {listing(self.regions)}. "
                "Correct the labels, or read the map with the id= that the data use."
            )
            refuse(series, codes < 0, "is not a region of the map", remedy)
        return codes

    def check(self, labels: pd.Series | Sequence[Any] | None = None) -> MapCheck:
        """The map's connected parts and islands and, given the data's labels, how they match."""
        if labels is None:
            return MapCheck(self.components, self.islands, (), ())
        series = pd.Series(labels).dropna()
        codes = locate(series, self.regions)
        unmatched = tuple(map(label, series[codes < 0].unique()))
        empty = tuple(self.regions[i] for i in np.setdiff1d(np.arange(len(self)), codes))
        return MapCheck(self.components, self.islands, unmatched, empty)

    def link(self, pairs: Iterable[tuple[object, object]]) -> Map:
        """A copy in which these pairs of regions are neighbours too, as across a ferry route."""
        added = self._positions(pairs)
        weights = np.r_[self.weights, np.ones(len(added))]
        return linked(self.regions, np.vstack([self.edges, added]), weights, self.outlines)

    def unlink(self, pairs: Iterable[tuple[object, object]]) -> Map:
        """A copy in which these pairs of regions are not neighbours."""
        code = np.array([len(self), 1])
        kept = ~np.isin(self.edges @ code, np.sort(self._positions(pairs)) @ code)
        return linked(self.regions, self.edges[kept], self.weights[kept], self.outlines)

    def _positions(self, pairs: Iterable[tuple[object, object]]) -> np.ndarray:
        ends = np.array(list(pairs), dtype=object)
        if ends.size and ends.shape[1:] != (2,):
            raise InputError("Give links as a list of pairs of regions, such as [('a', 'b')].")
        return self.locate(pd.Series(ends.ravel(), name="links")).reshape(-1, 2)


def linked(
    regions: Iterable[object],
    pairs: Any,
    weights: np.ndarray | None = None,
    outlines: Outlines | None = None,
) -> Map:
    """The map in which these pairs of positions, in any order and even repeated, are neighbours."""
    labels = pd.Index([label(region) for region in regions])
    if labels.empty:
        raise InputError("The map has no regions.")
    if not labels.is_unique:
        repeated = listing(labels[labels.duplicated()].unique())
        raise InputError(f"Several regions are named {repeated}. Give each its own label.")
    if "" in labels:
        raise InputError(f"Region {labels.get_loc('') + 1} has no label. Give it one.")
    ends = np.sort(np.asarray(pairs, dtype=np.int64).reshape(-1, 2))
    _, first = np.unique(ends @ [len(labels), 1], return_index=True)
    first = first[ends[first, 0] != ends[first, 1]]
    strengths = np.ones(len(first)) if weights is None else weights[first]
    return Map(tuple(labels), ends[first], strengths, outlines)
