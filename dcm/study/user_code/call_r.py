"""This module calls a function in an R script, so that a generator, estimator or measure can be written in R."""

import inspect
import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from dcm.data import QMatrix
from dcm.errors import InputError
from dcm.simulation import SimulatedData
from dcm.study.store.provenance import reported_software

_DRIVER = Path(__file__).with_suffix(".R")
_TRUE_VALUES = ("q", "profiles", "skills", "eta", "pi", "mastery_rates", "correlations")


def call_r(script: str | Path, function: str, /, **arguments: Any) -> Any:
    """Call a function that an R script defines, in a fresh R process, and return its result.

    R starts in the script's folder. Its seed is drawn from NumPy's global generator, which a study seeds for each
    call. A study also records the versions of R and of the packages that the call has loaded.

    Parameters
    ----------
    script : str or Path
        The R file. A relative name is looked for beside the Python file that makes this call.
    function : str
        The name of the function.
    **arguments
        Its arguments. Arrays, answers and Q arrive as vectors, matrices or arrays of numbers, with NA for a missing
        value. Dicts and data sets arrive as lists, and DataFrames as data frames.

    Returns
    -------
    object
        A list with names becomes a dict, and a vector of length 1 a plain value. A vector or matrix becomes a NumPy
        array, or a Series or DataFrame if it has names.

    Examples
    --------
    >>> from dcm.study import call_r
    >>> call_r("means.R", "column_means", x=[[1, 2], [3, 6]])  # doctest: +SKIP
    array([2., 4.])
    """
    caller = inspect.stack(0)[1].filename
    path = (Path(caller).parent / script).resolve()
    if not path.is_file():
        raise InputError(f"There is no R script {path}.")
    with TemporaryDirectory() as name:
        folder, seed = Path(name), np.random.randint(2**31 - 1)  # noqa: NPY002
        call = {"script": path.name, "name": function, "seed": seed, "arguments": arguments}
        (folder / "call.R").write_text(_as_r(call, folder) + "\n", "ascii")
        try:
            finished = subprocess.run(
                ["Rscript", _DRIVER, folder], cwd=path.parent, stderr=subprocess.PIPE, check=False
            )
        except FileNotFoundError:
            raise InputError("Rscript is not on the PATH. Install R, or add its folder bin to the PATH.") from None
        messages = finished.stderr.decode("utf-8", "replace")
        print(messages, end="", file=sys.stderr)
        if finished.returncode or not (folder / "result.json").exists():
            raise RuntimeError(f"{path.name}: {messages.strip().removesuffix('Execution halted').strip()[-500:]}")
        reply = _from_r(json.loads((folder / "result.json").read_bytes()))
    reported_software.update(reply["versions"])
    return reply["result"]


def _as_r(value: Any, folder: Path) -> str:
    """Return R code that gives this value. Arrays of numbers are written to files in `folder`, which the code reads."""
    if isinstance(value, SimulatedData):
        known = {name: getattr(value, name) for name in ("responses", *_TRUE_VALUES)}
        value = known | {"extra": getattr(value, "extra", {})} | getattr(value, "truth", {})
    if isinstance(value, SimpleNamespace):  # This is a stored fit, as a measure gets it.
        value = {name: each for name, each in vars(value).items() if not isinstance(each, bytes)}
    if value is None:
        return "NULL"
    if isinstance(value, str | Path):
        return '"' + "".join(x if x.isascii() and x.isalnum() else f"\\U{{{ord(x):x}}}" for x in str(value)) + '"'
    if isinstance(value, pd.DataFrame):
        return f"data.frame({_as_r({name: value[name].to_numpy() for name in value}, folder)}, check.names = FALSE)"
    if isinstance(value, Mapping):
        values, names = (", ".join(_as_r(x, folder) for x in each) for each in (value.values(), map(str, value)))
        return f"stats::setNames(list({values}), as.character(c({names})))"
    if isinstance(value, list | tuple) and any(isinstance(each, Mapping | np.ndarray) for each in value):
        return f"list({', '.join(_as_r(each, folder) for each in value)})"
    array = np.asarray(value)
    if array.dtype.kind in "UO":
        return f"c({', '.join(_as_r(str(each), folder) for each in array.flat)})"
    file = folder / f"{len(list(folder.iterdir()))}.bin"
    file.write_bytes(array.astype("<f8").tobytes(order="F"))
    code = f'numbers("{file.name}", {array.size}, c({", ".join(map(str, array.shape))}))'
    if isinstance(value, QMatrix):
        return f"structure({code}, dimnames = list({_as_r(value.items, folder)}, {_as_r(value.attributes, folder)}))"
    return f"({code} > 0)" if array.dtype == bool else code


def _from_r(value: Any) -> Any:
    """Return the Python value of what call_r.R has written."""
    if value is None:
        return None
    kind, names = value["kind"], value["names"]
    if kind in ("list", "table"):
        parts = [_from_r(each) for each in value["values"]]
        if kind == "table":
            return pd.DataFrame(dict(zip(names, map(np.atleast_1d, parts), strict=True)))
        return dict(zip(names, parts, strict=True)) if names or not parts else parts
    array = np.array(value["values"], dtype=object if kind == "text" else float)
    if kind in ("integer", "logical") and not np.isnan(array).any():
        array = array.astype(int if kind == "integer" else bool)
    if len(value["shape"]) > 1:
        array = array.reshape(value["shape"], order="F")
        return pd.DataFrame(array, value["rows"] or None, names or None) if names or value["rows"] else array
    if len(array) == 1:
        return array.tolist()[0]
    return pd.Series(array, names) if names else array
