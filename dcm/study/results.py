"""This module defines the columns of a study's result files, and loads those files as tables."""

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
_SUMMARY |= {"median": _REAL, "median_mcse": _REAL}
_RECOVERY = dict.fromkeys(("bias", "bias_mcse", "rmse", "rmse_mcse"), _REAL) | {"replications": _WHOLE}

# These columns follow `condition` and `estimator`. The files in WITH_FACTORS begin with the design's factors.
COLUMNS: dict[str, dict[str, pa.DataType]] = {
    "fits": {"replication": _WHOLE, "status": _TEXT, "message": _TEXT, "loglik": _REAL, "iterations": _WHOLE}
    | {"seconds": _REAL, "aar": _REAL, "par": _REAL, "brier": _REAL, "n_parameters": _WHOLE}
    | {"n_extreme": _WHOLE, "seed": _WHOLE, "version": _TEXT, "cpu": _TEXT, "software": _TEXT},
    "measures": {"replication": _WHOLE, "metric": _TEXT, "value": _REAL},
    "differences": {"against": _TEXT} | _SUMMARY,
    "contrasts": {"factor": _TEXT, "against": _WHOLE} | _SUMMARY,
    "items": {"item": _TEXT, "attributes": _WHOLE} | _RECOVERY,
    "parameters": {"kind": _TEXT, "name": _TEXT, "group": _TEXT, "true": _REAL}
    | _RECOVERY
    | dict.fromkeys(("sd", "mean_se", "coverage", "coverage_mcse", "median_bias"), _REAL),
    "attributes": {"attribute": _TEXT}
    | {f"{rate}{end}": _REAL for rate in ("accuracy", "sensitivity", "specificity", "kappa") for end in ("", "_mcse")}
    | {"replications": _WHOLE},
    "problems": {"kind": _TEXT, "message": _TEXT, "fits": _WHOLE},
    "summary_converged": _SUMMARY,
    "summary_shared": _SUMMARY,
    "summary": _SUMMARY,
}
WITH_FACTORS = ("fits", "summary", "summary_converged", "summary_shared", "differences")
FILES = [f"{name}.parquet" for name in ("conditions", *COLUMNS)]


class Results:
    """This gives the tables of a study as DataFrames, each of which is read when it is first used.

    `dcm.load_results` makes one. `provenance` counts the fits by the code, processor and software that made them.
    """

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
        return f"<Results in {self.folder}: conditions, {', '.join(COLUMNS)}, variance_shares>"

    @cached_property
    def conditions(self) -> "pd.DataFrame":
        """Each condition has a row with its number, its factors, and `condition_key`, its folder in the store."""
        return pq.ParquetFile(self.folder / "conditions.parquet").read().to_pandas()

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """Each condition, estimator and measure has a row with its value over all successful fits."""
        return self._read("summary")

    @cached_property
    def summary_converged(self) -> "pd.DataFrame":
        """This is like `summary`, over only the fits that converged."""
        if self.format > 1:
            return self._read("summary_converged")
        # Format 1 has no such table, but its summary serves wherever all fits converged.
        cells = ["condition", "estimator"]
        mixed = self.problems.query("kind == 'not_converged'").set_index(cells).index
        kept = ~self.summary.set_index(cells).index.isin(mixed) & ~self.summary["metric"].isin(OF_ALL_FITS)
        return self.summary[kept].reset_index(drop=True)

    @cached_property
    def summary_shared(self) -> "pd.DataFrame":
        """This is like `summary`, over only the replications in which all estimators that have the measure do."""
        if self.format > 2:
            return self._read("summary_shared")
        # Earlier formats have no such table, but their summaries serve where no estimator lacks a replication.
        most = self.fits.groupby("condition")["replication"].max()
        fewest = self.summary.groupby(["condition", "metric"])["replications"].transform("min")
        return self.summary[fewest == self.summary["condition"].map(most)].reset_index(drop=True)

    @cached_property
    def contrasts(self) -> "pd.DataFrame":
        """This holds paired differences from the condition `against`, which has a `common` factor's first level."""
        if self.format > 2:
            return self._read("contrasts")
        return self.summary.iloc[:0].assign(factor="", against=0)

    @cached_property
    def variance_shares(self) -> "pd.DataFrame":
        """Each measure has a row for each factor and pair of factors, with its `share` of the variance (η²)."""
        from dcm.study.measures.variance_shares import variance_shares

        return variance_shares(self.summary, self.conditions.columns.drop(["condition", "condition_key"]))

    @cached_property
    def differences(self) -> "pd.DataFrame":
        """This holds each estimator's measures less the baseline's, over the data sets that both have fitted."""
        return self._read("differences")

    @cached_property
    def fits(self) -> "pd.DataFrame":
        """Each fit has a row with its status, its main measures, its seed, and the software that made it."""
        return self._read("fits")

    @cached_property
    def measures(self) -> "pd.DataFrame":
        """Each fit has a row for each measure that `fits` has no column for, such as coverage or one of the user's."""
        return self._read("measures")

    @cached_property
    def items(self) -> "pd.DataFrame":
        """Each item has a row with the mean absolute bias and the mean RMSE of its success probabilities."""
        return self._read("items")

    @cached_property
    def parameters(self) -> "pd.DataFrame":
        """Each parameter has a row with its bias, RMSE, SD, mean SE and coverage. `kind` says what parameter it is."""
        return self._read("parameters")

    @cached_property
    def attributes(self) -> "pd.DataFrame":
        """Each attribute has a row with the accuracy, sensitivity, specificity and kappa of its classification."""
        if self.format == 1:
            raise InputError(f"{self.folder} has no results by attribute yet. Run the study again to add them.")
        return self._read("attributes")

    @cached_property
    def problems(self) -> "pd.DataFrame":
        """This counts the failures, warnings, skipped outputs and other notes of each cell by their message."""
        return self._read("problems").replace({"kind": {"converged": "output"}})  # Format 1 had that name for them.

    def _read(self, name: str) -> "pd.DataFrame":
        table = pq.ParquetFile(self.folder / f"{name}.parquet").read().to_pandas()
        if "mcse" in table and "median" not in table:  # Formats 1 and 2 had no medians.
            table = table.assign(median=float("nan"), median_mcse=float("nan"))
        if name in WITH_FACTORS:
            return table
        factors = self.conditions.drop(columns="condition_key")
        return factors.merge(table, on="condition", how="right", suffixes=("_factor", ""))


def load_results(folder: str | Path) -> Results:
    """Load the results of a study that has been run.

    Parameters
    ----------
    folder : str or Path
        The study's folder of results, such as results/quickstart, which `dcm.run_study` also returns.

    Returns
    -------
    Results
        Its attributes `summary`, `fits`, `parameters` and others are DataFrames, which docs/measures.md describes.

    Examples
    --------
    >>> import pathlib, tempfile, dcm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = pathlib.Path(folder, "study.yaml")
    ...     _ = study.write_text("{name: a, replications: 2, design: {q: k3, n: 99}, estimators: {em: {method: em}}}")
    ...     fits = dcm.load_results(dcm.run_study(study, results=folder)).fits
    >>> fits["replication"].tolist()
    [1, 2]
    """
    return Results(folder)
