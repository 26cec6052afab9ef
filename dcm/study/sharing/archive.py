"""This module writes and opens a study's archive, a zip file with all that is needed to rebuild and check the study.

README.txt         says how to install the software, to check the fits and to rebuild the tables
manifest.json      names the study file, and has a checksum of every other file
requirements.txt   pins the Python packages, and names the wheel of dcm that lies beside it
study/             holds the study file, the files that it uses, and results/<name>/ with the store
"""

import hashlib
import json
import os
import shlex
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dcm.errors import InputError
from dcm.study.results import FILES
from dcm.study.run import steps
from dcm.study.run.job_list import summary_receipt
from dcm.study.run.study_lock import exclusive
from dcm.study.sharing import software
from dcm.study.spec.plan import Plan
from dcm.study.spec.planner import plan_study
from dcm.study.store.status import study_status
from dcm.study.store.store import Store
from dcm.study.user_code.named_files import existing_files, strings_in
from dcm.writing import check_replaceable, write_atomically

ARCHIVE_FORMAT = 1
_MANIFEST = "manifest.json"
_EXPORTS = ".exports.json"  # The report lists its tables and figures in this file.
_REPORTED = (*FILES, "plan.json", "report.html", _EXPORTS)
_SCRIPT_SUFFIXES = {".py", ".r"}

_README = """\
The simulation study "{name}": {fits:,} fits, stored by dcm.

The folder study/ holds code, which `dcm verify` runs. Trust it as you would any script.

1. Install the software in a fresh environment. Run this in the folder of this file:

       python{python} -m venv env
       env/bin/pip install -r requirements.txt

   On Windows the programs lie in env\\Scripts. Put that folder, or env/bin, on the PATH.

2. Repeat a sample of the fits, and check the tables against the stored fits. `--all` repeats every fit.

       dcm verify ARCHIVE.zip

3. Make every table, figure and the report again from the stored fits. This fits nothing.

       cd {folder}
       dcm run {file} partial

What made the fits:

{software}
"""


class OpenedArchive(NamedTuple):
    """This is an unpacked archive of a study. `changed` lists files that are missing, added or fail their checksums."""

    study_file: Path
    changed: list[Path]


def write_archive(study_file: Path, out: Path) -> list[str]:
    """Write the archive of a finished study, and return sentences for the user on what it holds."""
    plan = plan_study(study_file)
    check_replaceable(out, is_archive)
    statuses = study_status(plan)
    if pending := sum(status.pending for status in statuses):
        raise InputError(f"{pending:,} fits of {study_file} are still to do. Finish the study with `dcm run` first.")
    own, left_out = _users_files(plan, study_file)
    root = Path(os.path.commonpath([path.parent for path in own]))
    folder = PurePosixPath("study", plan.source.resolve().relative_to(root).as_posix())
    with exclusive(plan.folder), TemporaryDirectory(prefix="dcm-") as scratch:
        if not (summary_receipt(plan).exists() and all((plan.folder / x).exists() for x in _REPORTED)):
            steps.summarise(plan)
            steps.report(plan)
        used, wheel = software.used_by(plan), software.write_wheel(Path(scratch))
        description = software.describe(used) + [f"Not in this archive: {path.name}" for path in left_out]
        readme = _README.format(
            name=plan.study.name,
            fits=sum(status.done for status in statuses),
            python=software.python_release(used),
            folder=shlex.quote(str(folder)),
            file=shlex.quote(study_file.name),
            software="\n".join(description),
        )
        files = {wheel.name: wheel}
        for name, text in {"README.txt": readme, "requirements.txt": software.requirements(used, wheel)}.items():
            files[name] = Path(scratch, name)
            files[name].write_text(text, encoding="utf-8")
        files |= {f"study/{path.relative_to(root).as_posix()}": path for path in own}
        results = folder / "results" / plan.study.name
        files |= {str(results / path.relative_to(plan.folder).as_posix()): path for path in _result_files(plan)}
        _write_zip(out, files, str(folder / study_file.name))
    lines = [f"Wrote {out}, with these files of yours: {', '.join(x.relative_to(root).as_posix() for x in own)}."]
    if left_out:
        lines.append(
            f"Left out, as data outside the study's folder: {', '.join(map(str, left_out))}. "
            "Without them the archive cannot be verified elsewhere. To include one, list it under `files`."
        )
    return lines + software.warnings(used)


def is_archive(path: Path) -> bool:
    """Say whether the file is the archive of a study."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # A damaged zip raises errors of many kinds.
        return "dcm_archive" in json.loads(archive.read(_MANIFEST))
    return False


@contextmanager
def opened_archive(path: Path) -> Iterator[OpenedArchive]:
    """Unpack an archive into a temporary folder, and compare its files with their checksums."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if not is_archive(path):
        raise InputError(f"{path} is damaged, or is no archive that `dcm archive` wrote.")
    with TemporaryDirectory(prefix="dcm-", ignore_cleanup_errors=True) as scratch, zipfile.ZipFile(path) as archive:
        root, manifest = Path(scratch).resolve(), json.loads(archive.read(_MANIFEST))
        if manifest["dcm_archive"] > ARCHIVE_FORMAT:
            raise InputError(f"{path} was written by a later dcm. Its README.txt says how to install that.")
        try:
            archive.extractall(root)
        except zipfile.BadZipFile as error:
            raise InputError(f"{path} is damaged: {error}.") from error
        found = {x.relative_to(root).as_posix(): _checksum(x) for x in root.rglob("*") if x.is_file()}
        names = sorted((found.keys() | manifest["files"].keys()) - {_MANIFEST})
        if manifest["study"] not in found:
            raise InputError(f"{path} lacks its study file, {manifest['study']}.")
        changed = [root / name for name in names if found.get(name) != manifest["files"].get(name)]
        yield OpenedArchive(root / manifest["study"], changed)


def _users_files(plan: Plan, study_file: Path) -> tuple[list[Path], list[Path]]:
    """Return the user's files that go into the archive, and those that are left out.

    A data file outside the study's folder is left out unless the study file names it. Code may mention any file on the
    machine, and an archive is made to be published.
    """
    source = plan.source.resolve()
    in_study_file = strings_in(plan.study.model_dump())
    names = in_study_file | {text.rpartition(":")[0] for text in in_study_file if ".py:" in text}
    if absolute := sorted(
        x for x in names if (Path(x).is_absolute() or x[:2] == "~/") and existing_files([x], [source])
    ):
        raise InputError(
            f"{study_file} names {absolute[0]} by its full path, which no other machine has. "
            "Name it as seen from the study file, run the study again, and then make the archive."
        )
    designs = strings_in([condition.settings for condition in plan.conditions])
    published = [plan.study.published.file] if plan.study.published else []
    named = existing_files(names, [source])
    used = {path.resolve() for path in plan.user_files() if path.is_file()} | existing_files(
        [*designs, *published], [source]
    )
    kept = {
        path for path in used if path in named or path.is_relative_to(source) or path.suffix.lower() in _SCRIPT_SUFFIXES
    }
    return sorted({source / study_file.name, *kept}), sorted(used - kept)


def _result_files(plan: Plan) -> Iterator[Path]:
    """Yield the results that go into a study's archive: the summaries, the report, and the stored data and fits.

    Results of settings that the study no longer has are left out.
    """
    names = [*_REPORTED, *json.loads((plan.folder / _EXPORTS).read_bytes())]
    yield from (plan.folder / name for name in names if (plan.folder / name).is_file())
    yield summary_receipt(plan)
    store = Store(plan.folder)
    for cells in filter(None, plan.cells_by_condition()):
        yield from (part.path for each in store.folders(cells[0].condition, cells) for part in each.holdings.parts)
    # The rest of the store says which key belongs to which version of a function, and how many replications are needed.
    for folder in store.folder.glob("*"):
        if folder.name not in ("data", "estimates", "outputs"):
            yield from (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".tmp")


def _write_zip(out: Path, files: dict[str, Path], study_name: str) -> None:
    manifest = {"dcm_archive": ARCHIVE_FORMAT, "study": study_name, "files": {x: _checksum(files[x]) for x in files}}
    with write_atomically(out) as temporary, zipfile.ZipFile(temporary, "w", strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1), zipfile.ZIP_DEFLATED)
        for name, path in files.items():
            is_compressed = path.suffix in (".parquet", ".whl", ".png")
            archive.write(path, name, zipfile.ZIP_STORED if is_compressed else zipfile.ZIP_DEFLATED)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
