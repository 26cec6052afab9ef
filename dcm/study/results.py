"""A study's result files: their columns, and one call that loads them."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from dcm.errors import InputError
from dcm.study.measures.catalogue import OF_ALL_FITS
from dcm.study.spec.keys_and_seeds import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_SUMMARY = {"metric": _TEXT, "value": _REAL, "mcse": _REAL, "replications": _WHOLE}
_RECOVERY = dict.fromkeys(("bias", "bias_mcse", "rmse", "rmse_mcse"), _REAL) | {"replications": _WHOLE}

# After `condition` and `estimator`. The files in WITH_FACTORS begin with the design's factors.
COLUMNS: dict[str, dict[str, pa.DataType]] = {
    "fits": {"replication": _WHOLE, "status": _TEXT, "message": _TEXT, "loglik": _REAL, "iterations": _WHOLE}
    | {"seconds": _REAL, "aar": _REAL, "par": _REAL, "brier": _REAL, "n_parameters": _WHOLE}
    | {"n_extreme": _WHOLE, "seed": _WHOLE, "version": _TEXT, "cpu": _TEXT},
    "measures": {"replication": _WHOLE, "metric": _TEXT, "value": _REAL},
    "differences": {"against": _TEXT} | _SUMMARY,
    "items": {"item": _TEXT, "attributes": _WHOLE} | _RECOVERY,
    "parameters": {"kind": _TEXT, "name": _TEXT, "group": _TEXT, "true": _REAL}
    | _RECOVERY
    | dict.fromkeys(("sd", "mean_se", "coverage", "coverage_mcse"), _REAL),
    "attributes": {"attribute": _TEXT}
    | {f"{rate}{end}": _REAL for rate in ("accuracy", "sensitivity", "specificity") for end in ("", "_mcse")}
    | {"replications": _WHOLE},
    "problems": {"kind": _TEXT, "message": _TEXT, "fits": _WHOLE},
    "summary_converged": _SUMMARY,
    "summary": _SUMMARY,
}
WITH_FACTORS = ("fits", "summary", "summary_converged", "differences")
FILES = [f"{name}.parquet" for name in ("conditions", *COLUMNS)]


class Results:
    """The tables of a study as DataFrames, each read when first used, and each with the design's factors."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not (self.folder / "summary.parquet").is_file():
            raise InputError(f"{folder} holds no summary.parquet. Name a study's folder, such as results/quickstart.")
        metadata = pq.read_metadata(self.folder / "summary.parquet").metadata or {}
        if b"dcm_format" not in metadata:
            raise InputError(f"The summary.parquet in {folder} is not one that dcm wrote.")
        self.format = int(metadata[b"dcm_format"])
        if self.format > FORMAT_VERSION:
            raise InputError(f"{folder} is in format {self.format}, which a later dcm wrote. Update dcm to read it.")
        self.provenance: dict[str, Any] = json.loads(metadata[b"dcm_provenance"])

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: conditions, {', '.join(COLUMNS)}>"

    @cached_property
    def conditions(self) -> "pd.DataFrame":
        """A row per condition: its number, its factors, and `condition_key`, its folder in the store."""
        return pq.ParquetFile(self.folder / "conditions.parquet").read().to_pandas()

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row per condition, estimator and measure."""
        return self._read("summary")

    @cached_property
    def summary_converged(self) -> "pd.DataFrame":
        """The same over the fits that converged."""
        if self.format > 1:
            return self._read("summary_converged")
        # Format 1 has no such table, but its summary serves wherever all fits converged.
        cells = ["condition", "estimator"]
        mixed = self.problems.query("kind == 'not_converged'").set_index(cells).index
        kept = ~self.summary.set_index(cells).index.isin(mixed) & ~self.summary["metric"].isin(OF_ALL_FITS)
        return self.summary[kept].reset_index(drop=True)

    @cached_property
    def differences(self) -> "pd.DataFrame":
        """Each estimator's measures minus the baseline's, paired by data set."""
        return self._read("differences")

    @cached_property
    def fits(self) -> "pd.DataFrame":
        """A row per fit."""
        return self._read("fits")

    @cached_property
    def measures(self) -> "pd.DataFrame":
        """A row per fit and further measure, such as coverage or one of the user's."""
        return self._read("measures")

    @cached_property
    def items(self) -> "pd.DataFrame":
        """Each item's mean absolute bias and mean RMSE."""
        return self._read("items")

    @cached_property
    def parameters(self) -> "pd.DataFrame":
        """Bias, RMSE, SD, mean SE and coverage of each parameter, on each scale that `kind` names."""
        return self._read("parameters")

    @cached_property
    def attributes(self) -> "pd.DataFrame":
        """Each attribute's accuracy, sensitivity and specificity."""
        if self.format == 1:
            raise InputError(f"{self.folder} has no results by attribute yet. Run the study again to add them.")
        return self._read("attributes")

    @cached_property
    def problems(self) -> "pd.DataFrame":
        """Failures, warnings, skipped outputs and whatever else a reader should know, counted by their message."""
        return self._read("problems").replace({"kind": {"converged": "output"}})  # as format 1 called these

    def _read(self, name: str) -> "pd.DataFrame":
        table = pq.ParquetFile(self.folder / f"{name}.parquet").read().to_pandas()
        if name in WITH_FACTORS:
            return table
        factors = self.conditions.drop(columns="condition_key")
        return factors.merge(table, on="condition", how="right", suffixes=("_factor", ""))


def load_results(folder: str | Path) -> Results:
    """Loads the results of a study from its folder, such as results/quickstart."""
    return Results(folder)
