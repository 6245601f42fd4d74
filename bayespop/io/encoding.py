"""Objects as a JSON tree and a set of named numeric arrays: the content of a saved file.

A value may be None, a number, text, a date, a tuple, list, set or dict, a NumPy array, a SciPy
sparse array, a pandas Index, Series or DataFrame, an xarray DataArray or Dataset, or a dataclass
marked `@stored`. Anything but a JSON scalar becomes ``{"kind": ..., ...}``.
"""

import dataclasses
import datetime
import importlib
import pkgutil
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

Node = dict[str, Any]

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_COLLECTIONS = {"tuple": tuple, "list": list, "set": set, "frozenset": frozenset}
_INLINE_SIZE = 128  # a netCDF variable costs more than this many numbers in the manifest


def stored[T](name: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be saved, under a name that stays the same in every release."""

    def register(cls: type[T]) -> type[T]:
        if repr(_CLASSES.get(name, cls)) != repr(cls):  # a module may be reloaded
            raise TypeError(f"{name!r} already names {_CLASSES[name]}")
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def transient() -> Any:
    """A dataclass field that is never saved, and is None after loading."""
    return dataclasses.field(default=None, repr=False, compare=False, metadata={"stored": False})


def _saved_fields(cls: type) -> list[str]:
    return [f.name for f in dataclasses.fields(cls) if f.init and f.metadata.get("stored", True)]


class Encoder:
    """Turns a value into a JSON tree, and collects its large arrays in `arrays`."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: Any, name: str) -> Any:
        """The tree for `value`. Its arrays are called after `name`."""
        if isinstance(value, np.datetime64 | datetime.date) and not pd.isna(value):
            if type(value) is datetime.date:
                return {"kind": "date", "text": value.isoformat()}
            return {"kind": "time", "text": pd.Timestamp(value).isoformat()}
        if isinstance(value, pd.Interval):
            return self._node("interval", name, ends=(value.left, value.right), closed=value.closed)
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, bool | int | float | str):
            return value
        if type(value) in _NAMES:
            fields = {f: self.encode(getattr(value, f), f) for f in _saved_fields(type(value))}
            origin = {"class": _NAMES[type(value)], "module": type(value).__module__}
            return {"kind": "object", **origin, "fields": fields}
        if isinstance(value, np.ndarray):
            return self._array(value, name)
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            return self._pandas(value, name)
        if type(value).__module__.startswith("xarray."):
            return self._node("xarray", name, content=value.to_dict(data="array"))
        if type(value).__module__.startswith("scipy.sparse."):
            rows = value.tocsr()
            parts = (rows.data, rows.indices, rows.indptr)
            return self._node("sparse", name, parts=parts, shape=rows.shape, layout=value.format)
        if isinstance(value, Mapping):
            return self._node("dict", name, keys=list(value), values=list(value.values()))
        if type(value) in _COLLECTIONS.values():
            return {"kind": type(value).__name__, "items": [self.encode(v, name) for v in value]}
        raise TypeError(f"Cannot save {name!r}, a {type(value).__name__}: mark its class @stored.")

    def _node(self, kind: str, hint: str, /, **parts: Any) -> Node:
        return {"kind": kind, **{key: self.encode(part, hint) for key, part in parts.items()}}

    def _array(self, array: np.ndarray, name: str) -> Node:
        node = {"kind": "array", "dtype": array.dtype.str, "shape": array.shape}
        if array.dtype.kind in "bMm":
            array = array.astype(np.int8 if array.dtype.kind == "b" else np.int64)
        if array.dtype.kind not in "iuf" or array.size <= _INLINE_SIZE:
            return {**node, "items": [self.encode(item, name) for item in array.ravel().tolist()]}
        key = f"{name}_{len(self.arrays)}"
        self.arrays[key] = array
        return {**node, "variable": key}

    def _pandas(self, value: Any, name: str) -> Node:
        if isinstance(value, pd.DataFrame):
            values = [self._column(column, name) for _, column in value.items()]
            labels = {"index": value.index, "columns": value.columns, "attrs": value.attrs}
            return {**self._node("frame", name, **labels), "values": values}
        if isinstance(value, pd.MultiIndex):
            levels = [value.get_level_values(level) for level in range(value.nlevels)]
            return self._node("multi_index", name, levels=levels)
        if isinstance(value, pd.RangeIndex):
            limits = [value.start, value.stop, value.step]
            return self._node("range_index", name, limits=limits, name=value.name)
        if isinstance(value, pd.Index):
            node = self._node("index", name, name=value.name)
        else:
            node = self._node("series", name, name=value.name, index=value.index)
        return {**node, "values": self._column(value, name)}

    def _column(self, values: Any, name: str) -> Node:
        if isinstance(values.dtype, np.dtype):
            return self._array(values.to_numpy(), name)
        if isinstance(values.dtype, pd.CategoricalDtype):
            array = values.array
            parts = {"codes": array.codes, "levels": array.categories, "ordered": array.ordered}
            return self._node("categorical", name, **parts)
        return self._node("nullable", name, items=values.to_numpy(object), dtype=str(values.dtype))


class Decoder:
    """Rebuilds what `Encoder` took apart. `fetch` returns a large array by its name."""

    def __init__(self, fetch: Callable[[str], np.ndarray]) -> None:
        self._fetch = fetch

    def decode(self, node: Any) -> Any:
        """The value that a tree describes."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if node["kind"] == "object":
            cls = _find_class(node["class"], node["module"])
            known = _saved_fields(cls)
            return cls(**{k: self.decode(v) for k, v in node["fields"].items() if k in known})
        parts = {key: self.decode(part) for key, part in node.items()}
        if parts["kind"] in _COLLECTIONS:
            return _COLLECTIONS[parts["kind"]](parts["items"])
        if parts["kind"] == "array":
            return self._array(parts)
        return _BUILDERS[parts.pop("kind")](**parts)

    def _array(self, node: Node) -> np.ndarray:
        if not re.fullmatch(r"[<>|][biufUOMm]\d{0,5}(\[\w+\])?", node["dtype"]):
            raise ValueError(f"unknown array type {node['dtype']!r}")
        if "variable" in node:
            flat = self._fetch(node["variable"])
        else:
            flat = np.fromiter(node["items"], object)
        dtype = np.dtype(node["dtype"])
        if dtype.kind in "Mm":
            flat = flat.astype(np.int64)
        return flat.astype(str if dtype.kind == "U" else dtype, copy=False).reshape(node["shape"])


def _find_class(name: str, module: str) -> type:
    """Import only bayespop's own modules: where the class was, then those that hold results."""
    if name not in _CLASSES and re.fullmatch(r"bayespop(\.[a-z]\w*)+", module):
        with suppress(ModuleNotFoundError):
            importlib.import_module(module)
    if name not in _CLASSES:
        package = importlib.import_module("bayespop.analyses")
        for found in pkgutil.iter_modules(package.__path__, "bayespop.analyses."):
            with suppress(ImportError):  # one that needs an optional package
                importlib.import_module(found.name)
    if name not in _CLASSES:
        raise ValueError(f"it holds a {name!r}, which needs a later bayespop: upgrade")
    return _CLASSES[name]


def _frame(values: list[Any], index: pd.Index, columns: pd.Index, attrs: dict) -> pd.DataFrame:
    series = {place: pd.Series(column, dtype=column.dtype) for place, column in enumerate(values)}
    frame = pd.DataFrame(series, index=range(len(index))).set_axis(index).set_axis(columns, axis=1)
    frame.attrs = attrs
    return frame


def _xarray(content: dict[str, Any]) -> Any:
    import xarray

    return (xarray.Dataset if "data_vars" in content else xarray.DataArray).from_dict(content)


def _sparse(parts: tuple[np.ndarray, ...], shape: tuple[int, int], layout: str) -> Any:
    from scipy.sparse import csr_array

    rows = csr_array(parts, shape=shape)
    rows.check_format()
    return {"csc": rows.tocsc, "coo": rows.tocoo}.get(layout, rows.tocsr)()


_BUILDERS: dict[str, Callable[..., Any]] = {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "date": lambda text: datetime.date.fromisoformat(text),
    "time": lambda text: pd.Timestamp(text),
    "interval": lambda ends, closed: pd.Interval(*ends, closed=closed),
    "nullable": lambda items, dtype: pd.array(items, dtype=dtype),
    "categorical": lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name),
    "range_index": lambda limits, name: pd.RangeIndex(*limits, name=name),
    "multi_index": lambda levels: pd.MultiIndex.from_arrays(levels),
    "series": lambda values, index, name: pd.Series(values, index, values.dtype, name),
    "frame": _frame,
    "xarray": _xarray,
    "sparse": _sparse,
}
