"""This module reads stores of format 1, which dcm 0.1.0 wrote. Their rows stay where they are, and count if valid.

What this file says of that format is frozen: it must not follow later changes of options, keys or outputs.
"""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dcm.study.measures.outputs import output_named
from dcm.study.spec.keys_and_seeds import digest
from dcm.study.spec.plan import Cell, Condition
from dcm.study.store import records
from dcm.study.store.parts import Part, are_failures, conformed, list_parts
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.named_files import existing_files, strings_in

# For each of today's estimators at revision 1, this gives the name under which format 1 stored its fits.
_METHODS = {"search": "auto", "em": "em", "mcdm": "mcdm", "emhrm": "emhrm", "mh": "mh"}
_DEFAULTS = {"method": "auto", "attributes": "auto", "monotone": True, "hierarchy": [], "seed": 0, "criterion": "comp"}
_DEFAULTS |= {"accelerate": True, "restarts": 30, "chains": 2, "gain": 1.0, "gain_power": 1.0, "restart_gain": False}
# Outputs were part of a fit's key and row. This gives each one's columns, and how the names of its statistics begin.
_OUTPUTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "dif": ((), ("p_dif",)),
    "item_fit": ((), ("p_item_fit",)),
    "loglik": ((), ()),
    "model_fit": ((), ("p_m2", "rmsea2", "srmsr")),
    "oracle": ((), ("oracle_",)),
    "se": (("se", "lower", "upper"), ()),
    "select_models": (("selected_models",), ("p_wald_",)),
    "validate_q": (("suggested_q",), ()),
}
_SKIPPED = re.compile(rf"(?:^| )No ({'|'.join(_OUTPUTS)}): ")


@dataclass(eq=False)
class _FitPart(Part):
    """This presents a file of fits that dcm 0.1 wrote as if it had today's columns.

    It gives the estimates or, if `output` is set, the results of that follow-up analysis, such as standard errors.
    """

    cell: Cell
    outputs: tuple[str, ...]
    output: str | None

    @cached_property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the replications that this file holds for the estimator, and for each whether it failed.

        In format 1, `seed: 0` and no seed shared a key, so only the rows with this estimator's seed are its own.
        """
        with self.opened() as file:
            table = file.read(["replication", "status", "seed"], use_threads=False)
        numbers, failed = table["replication"].to_numpy(), are_failures(table)
        own = table["seed"].to_numpy() == [self.cell.seed(number) for number in numbers.tolist()]
        own &= ~(failed & bool(self.output))
        return numbers[own], failed[own]

    def tables(self, wanted: np.ndarray, schema: pa.Schema) -> Iterator[pa.Table]:
        """Yield the `wanted` replications from this file of dcm 0.1, converted to today's columns."""
        needed = [name for name in records.FIT_SCHEMA.names if name in (*schema.names, "message", "statistics")]
        for table in super().tables(wanted, pa.schema(map(records.FIT_SCHEMA.field, needed))):
            yield conformed(pa.Table.from_pylist([self._row(row) for row in records.rows(table)], table.schema), schema)

    def _row(self, row: records.Row) -> records.Row:
        """Convert a row of dcm 0.1, which held a fit together with its follow-up analyses, into one of today's rows.

        The result is the row of the analysis named `self.output`, or else of the fit itself.
        """
        row["message"], *rest = _SKIPPED.split(row["message"] or "")
        skipped = dict(zip(rest[::2], rest[1::2], strict=True))
        outputs = {name: {"message": message} for name, message in skipped.items()}
        for name in set(self.outputs) - skipped.keys():
            columns, beginnings = _OUTPUTS[name]
            statistics = [pair for pair in row["statistics"] or () if pair[0].startswith(beginnings)]
            row["statistics"] = [pair for pair in row["statistics"] or () if not pair[0].startswith(beginnings)]
            outputs[name] = {column: row.pop(column, None) for column in columns} | {"statistics": statistics}
        if self.output:
            return {"replication": row["replication"], "status": "done"} | outputs[self.output]
        if self.cell.fitter.function:
            return row
        options = self.cell.fitter.options
        return row | {"bound": options.get("bound") or (1e-10 if options.get("method") == "mcdm" else 1e-4)}


def has_same_numbers(revisions: dict[str, int]) -> bool:
    """Say whether all these estimators, at these revisions, still give the numbers that dcm 0.1.0 gave."""
    return all(name in _METHODS and revision == 1 for name, revision in revisions.items())


def data_parts(results: Path, condition: Condition) -> list[Part]:
    """Return the files written by dcm 0.1 that hold data sets which are still valid for this condition."""
    if condition.shares_seeds or not condition.trusts_format1:
        return []
    parts = list_parts(results / "store" / "v1" / "data" / condition.seed_key)
    return parts if _is_sound(condition.generator, condition.settings, condition, parts) else []


def fit_parts(results: Path, cell: Cell, output: str | None = None) -> list[Part]:
    """Return the files written by dcm 0.1 that hold still valid fits of one estimator in one condition (`cell`).

    If `output` names a follow-up analysis, such as standard errors, the files give its results instead.
    """
    condition, fitter = cell.condition, cell.fitter
    folder = results / "store" / "v1" / "estimates" / condition.seed_key
    if not folder.is_dir() or condition.shares_seeds or fitter.learn or (output and output_named(output).revision != 1):
        return []
    if not fitter.format1_code and not has_same_numbers(fitter.revisions):
        return []
    if fitter.function:
        content, code = fitter.options, fitter.format1_code or fitter.function.code
    else:
        content, code = _content(fitter.options | {"method": _METHODS[next(iter(fitter.revisions))]}), None
    outputs = _keys(json.dumps(content), code, fitter.true_q)
    parts: list[Part] = [
        _FitPart(**vars(part), cell=cell, outputs=outputs[stored.name], output=output)
        for stored in sorted(folder.iterdir())
        if stored.name in outputs and output in (None, *outputs[stored.name])
        for part in list_parts(stored)
    ]
    has_sound_data = not condition.generator or data_parts(results, condition)
    return parts if has_sound_data and _is_sound(fitter.function, fitter.options, condition, parts) else []


def _content(options: dict[str, Any]) -> dict[str, Any]:
    """Return those of an estimator's options that dcm 0.1 hashed to name the folder of its fits."""
    stated = {name: value for name, value in options.items() if value is not None and value != _DEFAULTS.get(name)}
    return stated | {"model": options.get("model")}


@lru_cache(maxsize=256)
def _keys(content: str, code: str | None, true_q: bool) -> dict[str, tuple[str, ...]]:
    """Return every folder name under which dcm 0.1 may have stored the fits of an estimator with these settings.

    The name depended on which follow-up analyses were requested, so each name is mapped to its list of analyses.

    `content` holds its options as JSON, `code` is the hash of any user's function, and `true_q` the study file's key.
    """
    choices = (outputs for size in range(len(_OUTPUTS) + 1) for outputs in itertools.combinations(_OUTPUTS, size))
    return {digest([json.loads(content), code, outputs, true_q]): outputs for outputs in choices}


def _is_sound(function: UserFunction | None, keywords: dict[str, Any], condition: Condition, parts: list[Part]) -> bool:
    """Say whether the input files that a user's function gets as keywords are older than its stored results (`parts`).

    This check is needed for results of dcm 0.1, which did not notice edits of such files.
    """
    if function is None or not parts:
        return True
    written = max(part.path.stat().st_mtime for part in parts)
    files = existing_files(strings_in(keywords), [Path(), condition.source, function.path.parent])
    return all(path.stat().st_mtime <= written for path in files - {path.resolve() for path in function.files})
