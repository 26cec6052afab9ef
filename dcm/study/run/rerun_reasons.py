"""This module says which results of an earlier run the next run computes again, and why."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dcm.messages import listing
from dcm.study.measures.outputs import output_named
from dcm.study.spec.fitters import CONTINUOUS_SKILLS
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store import format1
from dcm.study.store.store import ESTIMATES, Fits, Store
from dcm.study.user_code.versions import Version

_UPDATE = "this version of dcm computes other numbers than the one that stored them"
_NEW_SUMMARIES = (
    "Computing the summaries again, since an earlier dcm wrote them. They gain measures, and a difference in bias or "
    "RMSE now rests on only the replications that both estimators have."
)


def rerun_reasons(plan: Plan, explained: Collection[Path] = ()) -> list[str]:
    """Return a sentence for each reason why the next run of a study computes results again that it already had.

    `explained` holds the folders of those users' functions that the user has already been told about.
    """
    path = plan.folder / "plan.json"
    if not path.exists():
        return []
    summarised = json.loads(path.read_bytes())  # It is read as plain JSON, since it may be of any earlier format.
    earlier = {_identity(x["condition"]["factors"], x["estimator"]): x for x in summarised["cells"]}
    store, counts, labels = Store(plan.folder), Counter[tuple[str, str]](), dict[tuple[str, str], dict[str, None]]()
    for cell in plan.cells:
        before = earlier.get(_identity(cell.condition.factors, cell.estimator))
        versions = [version for version in (cell.condition.version, cell.fitter.version) if version]
        if before and not any(version.folder in explained for version in versions):
            for what, why, lacking in _reasons(cell, before, store.fits(cell), plan.folder):
                if count := int(np.count_nonzero(lacking)):
                    counts[what, why] += count
                    labels.setdefault((what, why), {})[cell.estimator] = None
    notes = [
        f"Computing again {what}{count:,} {'fit' if count == 1 else 'fits'} of {listing(labels[what, why])}: {why}."
        for (what, why), count in counts.items()
    ]
    return [*notes, _NEW_SUMMARIES] if summarised["format"] < 3 else notes


def _identity(factors: dict[str, Any], estimator: str) -> str:
    return json.dumps([factors, estimator], sort_keys=True)


def _reasons(cell: Cell, before: dict[str, Any], fits: Fits, results: Path) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield what must be computed again of one estimator in one condition, why, and for which replications.

    `before` is their entry in the plan of the earlier run.
    """
    last = min(cell.replications, before["replications"])
    lacking = fits.lacking(last)
    if (cell.condition.key, cell.key) != (before["condition"]["key"], before["key"]):
        yield "", _why_new_key(cell, before), lacking[ESTIMATES] & ~fits.failures(last)
    yield "", "their data sets were lost, and came out otherwise when drawn again", fits.of_other_data(last)
    for name in cell.fitter.outputs:
        folder = fits.folders[name].path
        others = [path for path in folder.parent.glob(f"{name}-*") if path != folder]
        was_in_format1 = name in before["fitter"]["outputs"] and output_named(name).revision > 1
        if others or (was_in_format1 and format1.fit_parts(results, cell)):
            what = f"the output {name}, and so {output_named(name).measures}, for "
            yield (
                what,
                "this version of dcm computes it otherwise, and the stored fits are kept",
                lacking[name] & ~lacking[ESTIMATES] & ~fits.failures(last),
            )


def _why_new_key(cell: Cell, before: dict[str, Any]) -> str:
    """Say what has changed so that an estimator's stored fits in a condition no longer count.

    `before` is the entry for that estimator and condition in the plan of the earlier run.
    """
    condition, fitter, old_condition, old_fitter = cell.condition, cell.fitter, before["condition"], before["fitter"]
    is_of_release = "revisions" in old_fitter and "version" not in old_fitter  # Only dcm 0.2 wrote such a fitter.
    if condition.key != old_condition["key"]:
        if condition.seed_key == old_condition.get("generator_seed") and condition.generator and condition.version:
            edit = _edit(condition.generator.path, condition.version, old_condition.get("version"))
            return f"{edit}, so the data sets are drawn again. dcm's own fits are kept where a data set is the same"
        return "the seed, the design or a file that it names has changed"
    if CONTINUOUS_SKILLS in fitter.revisions.keys() - old_fitter.get("revisions", {}).keys() and is_of_release:
        return "dcm's default now chooses between binary and continuous skills. With `latent: binary` it is as before"
    if "revisions" not in old_fitter and not fitter.function and old_fitter["options"].get("method", "auto") == "auto":
        return "dcm's default estimator is another than in version 0.1. With `method: search` it is as before"
    if (fitter.options, fitter.true_q) != (old_fitter["options"], old_fitter["true_q"]):
        return "the estimator's settings have changed"
    if fitter.function and fitter.version and fitter.revisions == old_fitter.get("revisions", fitter.revisions):
        return _edit(fitter.function.path, fitter.version, old_fitter.get("version"))
    return _UPDATE


def _edit(file: Path, version: Version, before: dict[str, Any] | None) -> str:
    inputs = before["inputs"] if before else {}
    changed = [name for name, content in version.inputs.items() if inputs.get(name, content) != content]
    return f"{listing(changed)} changed" if changed else f"{file.name}, or a file that it uses, has changed"
