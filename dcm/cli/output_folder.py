"""Where the commands for one data set write, and which files there are their own."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dcm.errors import InputError
from dcm.writing import Outputs, is_report, is_saved_fit

MODEL, SUMMARY, REPORT = "model.dcm", "summary.txt", "report.html"

# Version 0.1 kept no ledger, so its files are known by their first lines.
_ERRORS = "(,se,lower,upper,note)?"
_FIRST_LINES = {
    SUMMARY: r"(Converged|NOT CONVERGED) after \d+ iterations.*",
    "accuracy.csv": "attribute,accuracy,consistency(,accuracy_map)?",
    "attribute_parameters.csv": f"(group,)?parameter,estimate{_ERRORS}",
    "class_probabilities.csv": "(group,)?profile,probability",
    "coefficients.csv": f"item,model,link,term,estimate{_ERRORS}",
    "compare_groups.csv": "attribute,gap,highest,statistic,df,p_value,p_adjusted,note",
    "diagnostics.csv": "parameter,sd,r_hat,ess,mcse",
    "dif.csv": "item,statistic,df,p_value,p_adjusted,flagged,effect,favours,note",
    "guess_slip.csv": "item,guess,slip,discrimination(,guess_se,slip_se,note)?",
    "item_fit.csv": "item,persons,observed,expected,rmsd,worst_pair,z,p_value,p_adjusted,note",
    "mastery_rates.csv": f"(group,)?attribute,rate{_ERRORS}",
    "model_fit.csv": "m2,df,p_value,rmsea2,rmsea2_lower,rmsea2_upper,srmsr,note",
    "pair_fit.csv": "item,other,persons,observed_r,expected_r,z_r,.*,p_adjusted,note",
    "persons.csv": r'id,(group,)?answered,right,profile,tied,"?P\(.*\)"?',
    "select_models.csv": "item,model,p_value,note",
    "success_probabilities.csv": f"item,group,estimate{_ERRORS}",
    "validate_q.csv": "item,q,pvaf,suggested,suggested_pvaf,changed,note",
}


def fit_folder(out: Path, tables: Iterable[str], inputs: Iterable[str | None]) -> Outputs:
    names = [MODEL, SUMMARY, REPORT, *(f"{table}.csv" for table in tables)]
    return _checked(Outputs(out, names, "fit", _is_of_unrecorded_fit), inputs)


def learn_folder(out: Path, names: Iterable[str], inputs: Iterable[str | None]) -> Outputs:
    return _checked(Outputs(out, names, "learn"), inputs)


def csv_file(out: Path, command: str, inputs: Iterable[str | None]) -> Outputs:
    if out.expanduser().is_dir():
        raise InputError(f"--out: {out} is a folder. Name a file, such as {out / 'table.csv'}.")
    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"--out: the table is written as CSV, so name it {out.with_suffix('.csv')}, not {out}.")
    return _checked(Outputs(out.parent, [out.name], command), inputs)


def check_folder(flag: str, folder: Path) -> None:
    folder = folder.expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{flag}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{flag}: {existing} cannot be written to.")


def _checked(outputs: Outputs, inputs: Iterable[str | None]) -> Outputs:
    """Refuse, before any work, what could not be written or would replace an input or another file of the user's."""
    from dcm.io.formats.opening import split_path

    files = [file for file, _ in map(split_path, filter(None, inputs)) if file.exists()]
    for path in outputs.paths:
        if path.exists() and any(map(path.samefile, files)):
            raise InputError(f"--out: {path} is an input, and would be overwritten. Choose another place.")
    check_folder("--out", outputs.folder)
    outputs.check()
    return outputs


def _is_of_unrecorded_fit(path: Path) -> bool:
    if not is_saved_fit(path.with_name(MODEL)):
        return False
    if path.name in (MODEL, REPORT):
        return path.name == MODEL or is_report(path)
    with path.open(encoding="utf-8", errors="replace") as file:
        return bool(re.fullmatch(_FIRST_LINES.get(path.name, "(?!)"), file.readline().rstrip("\n")))
