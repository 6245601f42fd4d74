"""Take numbers and outcomes from a user's table, or say exactly why not."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from bayespop.errors import InputError, listing, unknown
from bayespop.io.labels import factorise, label, locate, own_name
from bayespop.io.spelling.dates import read_dates, read_hours
from bayespop.io.spelling.kinds import FEW_LEVELS, Kind, as_text, kind_of, quantity_kind, with_nulls
from bayespop.io.spelling.numbers import read_numbers


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame with distinct text column names, from a table of any kind or a file's path.

    The columns of a bare array are named x1, x2, and so on.
    """
    if isinstance(data, str | os.PathLike):
        from bayespop.io.tables import read_table

        return read_table(data)
    if not isinstance(data, pd.DataFrame):
        data = _converted(data)
    if data.columns.inferred_type != "string":
        data = data.set_axis([label(name) for name in data.columns], axis="columns")
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"Several columns are named {listing(repeated)}. Rename or drop them.")
    return data


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The named column, or the only one whose name differs just in case or spaces.

    Its own name is the result's `name`. An unknown name gives an error that suggests the nearest.
    """
    return frame[own_name(name, frame.columns)]


def row_name(index: pd.Index, position: int) -> str:
    """Name a row for a message, as both a spreadsheet's user and a pandas user would find it."""
    return f"data row {position + 1} (index {label(index[position])})"


def is_numeric(series: pd.Series) -> bool:
    """Whether a column holds quantities (numbers, dates or booleans) rather than labels.

    Numbers with stray text among them count, so that `numeric` reports the text. So do numbers
    held as text, except identifiers with leading zeros and a few whole-number codes.
    """
    if isinstance(series.dtype, pd.CategoricalDtype):
        return False
    if series.dtype.kind in "biufcmM":
        return True
    values = series.dropna().unique()[: FEW_LEVELS + 1].tolist()
    if all(isinstance(value, bool | np.bool_) for value in values):
        return bool(values)
    if len(values) <= FEW_LEVELS and all(isinstance(v, str) and v.isdecimal() for v in values):
        return False
    return quantity_kind(_text(series)) is not None


def numeric(series: pd.Series, allow_missing: bool = False) -> np.ndarray:
    """The column as finite floats, which callers must not change in place.

    Dates become days since 1970-01-01 and durations become days. Missing values are an error,
    or NaN with `allow_missing`.
    """
    if series.dtype.kind not in "biufmM":
        series = _read(series)
    if series.dtype.kind == "M":
        series = series - pd.Timestamp(0, tz="UTC" if series.dt.tz else None).as_unit("s")
    if series.dtype.kind == "m":
        series = series / np.timedelta64(1, "D")
    values = series.to_numpy(dtype=float, na_value=np.nan)
    if not np.isfinite(values).all():
        refuse(series, np.isinf(values), "is not finite", "Correct it or remove the row.")
        if not allow_missing:
            _refuse_missing(series, np.isnan(values))
    return values


def refuse(series: pd.Series, bad: np.ndarray, problem: str, remedy: str) -> None:
    """If any row is `bad`, raise an error naming the column, the first such row and its value."""
    rows = np.flatnonzero(bad)
    if len(rows):
        value = series.iloc[rows[:1]].tolist()[0]
        others = f" ({len(rows):,} such rows)" if len(rows) > 1 else ""
        raise InputError(
            f"{_title(series)} has {value!r} in {row_name(series.index, rows[0])}, "
            f"which {problem}{others}. {remedy}"
        )


def binary(
    series: pd.Series, event: object = None, allow_one_class: bool = False
) -> tuple[np.ndarray, str]:
    """A two-valued outcome as floats 0 and 1, and the label of the event.

    The event is 1 or True by default. It is never guessed for other labels.
    """
    first_values = factorise(series.drop_duplicates().head(1000))[1]
    if len(first_values) > 2:
        raise InputError(
            f"{_title(series)} must have two values, but has {series.nunique():,}, such as "
            f"{listing(first_values[:5])}. Recode it as event and no event."
        )
    codes, levels = factorise(series)
    _refuse_missing(series, codes < 0)
    folded = {level.casefold() for level in levels}
    pair = next(
        (p for p in (("0", "1"), ("False", "True")) if folded <= set(map(str.lower, p))), ()
    )
    if event is None and not pair:
        raise InputError(
            f"{_title(series)} has the values {listing(levels)}. "
            "Say which is the event with event= (--event on the command line)."
        )
    if len(levels) < 2 and not allow_one_class:
        raise InputError(
            f"{_title(series)} has only one class, {listing(levels)}. "
            "Rows both with and without the event are needed."
        )
    if pair:
        meaning = {"0": 0, "false": 0, "1": 1, "true": 1}
        wanted = 1 if event is None else meaning.get(label(event).casefold())
        if wanted is None:
            raise unknown("event", event, levels)
        is_event = np.array([meaning[level.casefold()] == wanted for level in levels], dtype=float)
        return is_event[codes], pair[wanted]
    (position,) = locate([event], levels)
    if position >= 0:
        return (codes == position).astype(float), levels[position]
    if len(levels) == 2:
        raise unknown("event", event, levels)
    return np.zeros(len(codes)), label(event)


def is_telling(event: str | None) -> bool:
    """Whether an event's label says more than 1 or True does."""
    return event not in (None, "1", "True")


def is_missing(series: pd.Series) -> np.ndarray:
    """Which rows are missing or blank."""
    if series.dtype.kind in "biufmM":
        return series.isna().to_numpy()
    if is_numeric(series):  # so "NA" is no label
        return _text(series).is_null().to_numpy(zero_copy_only=False)
    if isinstance(series.dtype, pd.StringDtype):
        return (series.fillna("").str.strip() == "").to_numpy(dtype=bool)
    codes, values = pd.factorize(series)
    return np.array([*(not str(value).strip() for value in values.tolist()), True])[codes]


def require_complete(
    frame: pd.DataFrame,
    columns: Iterable[str] | None = None,
    drop: bool = False,
    remedy: str = "Fill them in, or leave those rows out with drop_missing=True.",
) -> pd.DataFrame:
    """The frame, checked to have a value in every row of `columns` (by default, of all).

    With `drop`, incomplete rows are left out instead, and the caller reports how many.
    """
    names = None if columns is None else [own_name(name, frame.columns) for name in columns]
    used = frame if names is None else frame[list(dict.fromkeys(names))]
    missing = used.isna().to_numpy(copy=True)
    for position, dtype in enumerate(used.dtypes):
        if not types.is_numeric_dtype(dtype):
            missing[:, position] = is_missing(used.iloc[:, position])
    incomplete = missing.any(axis=1)
    if not len(frame):
        raise InputError("The table has no rows.")
    if not incomplete.any():
        return frame
    if drop and not incomplete.all():
        return frame[~incomplete]
    counts = [f"{n:,} in {name!r}" for name, n in zip(used, missing.sum(axis=0), strict=True) if n]
    shown = ", ".join(counts[:8]) + (f" and in {len(counts) - 8} more" if len(counts) > 8 else "")
    if incomplete.all():
        raise InputError(f"Every row has a missing value: {shown}. Leave out the empty columns.")
    raise InputError(
        f"Values are missing from {incomplete.sum():,} of {len(frame):,} rows: {shown}. "
        f"The first is {row_name(frame.index, int(incomplete.argmax()))}. {remedy}"
    )


def align(*inputs: Any) -> tuple[Any, ...]:
    """The inputs as pandas objects with the same rows, in the order of the first that has an index.

    Pandas inputs are matched on their index, and must hold the same rows. Arrays and lists are
    matched by position.
    """
    indexed = [item for item in inputs if isinstance(item, pd.Series | pd.DataFrame)]
    index = indexed[0].index if indexed else pd.RangeIndex(len(_series_or_frame(inputs[0])))
    return tuple(_on_index(item, index) for item in inputs)


def _on_index(item: Any, index: pd.Index) -> pd.Series | pd.DataFrame:
    if not isinstance(item, pd.Series | pd.DataFrame):
        item = _series_or_frame(item)
        if len(item) != len(index):
            raise InputError(
                f"The inputs have {len(index):,} and {len(item):,} rows. Give the same rows."
            )
        return item.set_axis(index)
    if item.index.equals(index):
        return item
    if not (index.is_unique and item.index.is_unique):
        raise InputError(
            "The inputs are matched on their index, which differs between them and repeats labels. "
            "Give each row its own label, or pass .to_numpy() to match by position."
        )
    positions = item.index.get_indexer(index)
    if len(item) != len(index) or (positions < 0).any():
        odd = index.symmetric_difference(item.index, sort=False)
        raise InputError(
            f"The inputs have {len(index):,} and {len(item):,} rows and are matched on their "
            f"index, but {listing(odd)} are not in both. Give the same rows in each, or pass "
            ".to_numpy() to match by position."
        )
    return item.iloc[positions]


def _series_or_frame(item: Any) -> pd.Series | pd.DataFrame:
    return pd.Series(item) if np.ndim(item) == 1 else as_frame(item)


def _converted(data: Any) -> pd.DataFrame:
    if hasattr(data, "to_pandas"):  # Arrow, Polars and xarray
        data = data.to_pandas()
    try:
        frame = pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot use a {type(data).__name__} as a table ({error}). Give a DataFrame, "
            "a dict of equally long columns, or the path of a file."
        ) from error
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"x{number + 1}" for number in frame.columns]
    return frame


def _text(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.StringDtype):
        text = pa.table({"text": series})["text"]
        return with_nulls(pc.utf8_trim_whitespace(text.combine_chunks().cast(pa.string())))
    codes, values = pd.factorize(series)
    return with_nulls(as_text([*values.tolist(), None])).take(codes % (len(values) + 1))


def _read(series: pd.Series) -> pd.Series:
    """The numbers or dates in a column of text or of mixed types."""
    if types.infer_dtype(series) in ("boolean", "empty"):
        return series.astype("boolean")
    text = _text(series)
    kind = quantity_kind(text)
    if kind is Kind.DATE:
        values, problem = read_dates(text, series.name), "is not a date"
    elif kind is Kind.CLOCK:
        values, problem = read_hours(text), "is not a time of day"
    else:
        values, problem = read_numbers([text], [series.name])[0], "is not a number"
    remedy = "Correct it, or leave the cell empty if the value is missing."
    stray = pd.isna(values) & text.is_valid().to_numpy(zero_copy_only=False)
    if stray.any() and kind_of(text[int(stray.argmax())].as_py()) is Kind.WORD:
        remedy += " If the column holds labels, make it categorical, or write C(name) in a formula."
    refuse(series, stray, problem, remedy)
    return pd.Series(values, series.index, name=series.name)


def _title(series: pd.Series) -> str:
    return "The input" if series.name is None else f"Column {str(series.name)!r}"


def _refuse_missing(series: pd.Series, missing: np.ndarray) -> None:
    if missing.any():
        raise InputError(
            f"{_title(series)} is missing from {missing.sum():,} of {len(series):,} rows, first "
            f"from {row_name(series.index, int(missing.argmax()))}. Fill in or remove those rows."
        )
