"""Give each column of a text file or sheet its type, and make the DataFrame."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayespop.errors import InputError
from bayespop.io.spelling.dates import read_dates, read_hours
from bayespop.io.spelling.kinds import (
    IDENTIFIER,
    MISSING,
    Kind,
    any_match,
    cell_text,
    quantity_kind,
    with_nulls,
)
from bayespop.io.spelling.numbers import read_numbers
from bayespop.io.tables.layout import Header, Row, column_names, find_end

_DATE_NAME = re.compile(r"date(?![a-z])|datum|^dob$", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_WIDE = 50  # columns, from which calls for each of them cost more than the reading itself


@dataclass(frozen=True)
class Conventions:
    """What the user has said about a file. See `read_table`."""

    header: Header = "auto"
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    missing: Sequence[str] = MISSING
    encoding: str | None = None


def to_frame(
    written: Row | None, columns: list[pa.Array], given: Conventions, assume_point: bool = True
) -> pd.DataFrame:
    """The table of these columns, each of floats or of stripped text with nulls for blanks."""
    names = column_names(written, len(columns))
    kept = [c for c, cells in enumerate(columns) if names[c] or cells.null_count < len(cells)]
    columns = _data_rows([columns[c] for c in kept])
    has_row_names = written is not None and len(kept) > 1 and not names[kept[0]]
    names = [names[c] or _unused_name(place, names) for place, c in enumerate(kept, 1)]

    written_as = dict(zip(names, columns, strict=True))
    typed, seen = _decimal_columns(written_as, given)  # `seen` holds the marks that are proven
    spelled: dict[str, pa.Array] = {}
    for name, cells in written_as.items():
        if name in typed:
            continue
        if pa.types.is_floating(cells.type):
            typed[name] = _whole_as_int(cells.to_numpy(zero_copy_only=False))
            continue
        cells = with_nulls(cells, given.missing)
        mark = given.decimal or ("," if "," in (cells[0].as_py() or "") else ".")
        if (plain := _plain_numbers(cells, mark)) is not None:
            typed[name] = plain
            if mark not in seen and plain.dtype.kind == "f" and (plain % 1 > 0).any():
                seen.add(mark)
        elif (kind := quantity_kind(cells)) is Kind.NUMBER:
            spelled[name] = cells
        else:
            typed[name] = _dates_or_labels(cells, kind, name, given.day_first)
    if spelled:
        values = read_numbers([*spelled.values()], [*spelled], given.decimal, seen, assume_point)
        for (name, cells), numbers in zip(spelled.items(), values, strict=True):
            typed[name] = _keeping_strays(numbers, cells)
    frame = pd.DataFrame({name: typed[name] for name in names})
    _warn_of_serial_dates(frame)
    return _with_row_names(frame, names[0]) if has_row_names else frame


def _with_row_names(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Index by the unnamed first column that pandas and R write, unless it only counts rows."""
    labels = frame[name]
    if labels.hasnans or not labels.is_unique or labels.dtype.kind == "f":
        return frame
    counts = labels.dtype.kind == "i" and labels.iloc[0] in (0, 1) and (np.diff(labels) == 1).all()
    return frame.drop(columns=name) if counts else frame.set_index(name).rename_axis(None)


def _warn_of_serial_dates(frame: pd.DataFrame) -> None:
    for name in filter(_DATE_NAME.search, frame.columns):
        if frame[name].dtype.kind in "if" and 20_000 < frame[name].min() < 60_000:
            warnings.warn(
                f"Column {name!r} seems to hold a spreadsheet's serial numbers, and is read as "
                "numbers. Format it as dates and save it again to have dates.",
                stacklevel=2,
            )


def _unused_name(place: int, names: list[str]) -> str:
    name = f"x{place}"
    while name in names:
        name += "_"
    return name


def _data_rows(columns: list[pa.Array]) -> list[pa.Array]:
    """The columns without blank rows, and without totals and notes at the foot."""
    if columns and all(cells.null_count for cells in columns):
        filled = np.any([cells.is_valid() for cells in columns], axis=0)
        columns = [cells.filter(filled) for cells in columns]
    if not columns or not len(columns[0]):
        raise InputError("It has no rows of data below the header.")
    end = find_end(
        lambda position: [cell_text(cells[position].as_py()) for cells in columns],
        len(columns[0]),
        lambda column, text: pc.sum(pc.equal(columns[column], text)).as_py(),
    )
    return columns if end == len(columns[0]) else [cells[:end] for cells in columns]


def _decimal_columns(
    columns: dict[str, pa.Array], given: Conventions
) -> tuple[dict[str, Any], set[str]]:
    """Read in one go the columns of a wide table whose first cells prove their decimal mark."""
    for mark in (given.decimal or ".,") if len(columns) >= _WIDE else "":
        proof = re.compile(rf"-?\d*[{mark}](?!\d{{3}}$)\d*[1-9]\d*", re.ASCII)
        names = [
            name
            for name, cells in columns.items()
            if cells.type == pa.string() and proof.fullmatch(cells[0].as_py() or "")
        ]
        if names:
            cells = with_nulls(pa.concat_arrays([columns[name] for name in names]), given.missing)
            if (values := _plain_numbers(cells, mark)) is not None:
                return dict(zip(names, values.reshape(len(names), -1), strict=True)), {mark}
    return {}, set()


def _plain_numbers(cells: pa.Array, mark: str) -> np.ndarray | None:
    """The quick way for a column as programs write it. Anything doubtful gives None."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:64].cast(pa.float64())  # A cast that fails is slow, so try a few cells first.
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    fractions = np.flatnonzero(np.abs(values) > np.floor(np.abs(values)))[:32]
    if len(fractions):
        proven = any(not _THOUSANDS.fullmatch(cells[row].as_py()) for row in fractions)
        return values if proven else None
    return None if any_match(cells.unique(), rf"{IDENTIFIER}|.*\..*") else _whole_as_int(values)


def _whole_as_int(values: np.ndarray) -> np.ndarray:
    whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole else values


def _dates_or_labels(cells: pa.Array, kind: Kind | None, name: str, day_first: bool | None) -> Any:
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    if kind is Kind.CLOCK:
        return _keeping_strays(read_hours(cells), cells)
    if kind is Kind.DATE:
        try:
            return _keeping_strays(read_dates(cells, name, day_first), cells)
        except InputError as error:  # It need not stop an analysis of the other columns.
            if day_first is not None:
                raise
            warnings.warn(f"{error} Until then the column cannot be used.", stacklevel=2)
    if {text.lower() for text in cells.drop_null().unique()[:64].to_pylist()} <= {"true", "false"}:
        truth = cells.cast(pa.bool_()).to_pandas()
        return truth.astype("boolean") if cells.null_count else truth
    # An apostrophe keeps a spreadsheet from running a label as a formula, and is no part of it.
    if pc.any(pc.starts_with(cells, "'")).as_py():
        cells = pc.replace_substring_regex(cells, r"^'([-+=@])", r"\1")
    return cells.to_pandas()


def _keeping_strays(values: np.ndarray, cells: pa.Array) -> Any:
    """The values, and the text of any unreadable cell, for the error when the column is used."""
    stray = pd.isna(values) & cells.is_valid().to_numpy(zero_copy_only=False)
    if not stray.any():
        return values
    mixed = pd.Series(values).astype(object)
    mixed[stray] = cells.filter(stray).to_pylist()
    return mixed
