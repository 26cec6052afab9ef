"""This module says which software made a study's fits, and writes what is needed to install exactly that."""

import base64
import hashlib
import json
import platform
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dcm.study.run.templates import WORKFLOW_ROOT
from dcm.study.spec.keys_and_seeds import code_version
from dcm.study.spec.plan import Plan
from dcm.study.store.store import Store

_PACKAGES = ("dcm", "snakemake_executor_plugin_dcm_slurm", "snakemake_logger_plugin_dcm")
_WORKFLOW = ("Snakefile", "workflow", "profiles")


class Software(NamedTuple):
    """This says what computed some results: dcm's version, the processor, and any other recorded versions as JSON."""

    code: str
    cpu: str
    recorded: str | None

    @property
    def versions(self) -> dict[str, str]:
        """These are the versions of Python, of the libraries, and of R with its packages, by name."""
        return json.loads(self.recorded) if self.recorded else {}


def used_by(plan: Plan) -> Counter[Software]:
    """Count a study's stored data sets, fits and outputs by the software that made them."""
    store, counts, columns = Store(plan.folder), Counter[Software](), ["version", "cpu", "software"]
    for cells in filter(None, plan.cells_by_condition()):
        for folder in store.folders(cells[0].condition, cells):
            table = folder.read(max(cell.replications for cell in cells), columns)
            for row in table.group_by(columns).aggregate([([], "count_all")]).to_pylist():
                counts[Software(*(row[name] for name in columns))] += row["count_all"]
    return counts


def describe(used: Counter[Software]) -> list[str]:
    """Return a line for each combination of software and processor that computed results, the most used first."""
    lines = []
    for each, count in used.most_common():
        versions = ", ".join(f"{name} {version}" for name, version in each.versions.items() if name != "dcm")
        lines.append(
            f"{count:,} stored rows: dcm {each.code} on {each.cpu}; {versions or 'no other versions recorded'}"
        )
    return lines + warnings(used)


def warnings(used: Counter[Software]) -> list[str]:
    """Return warnings if another version of dcm computed any of a study's results, or library versions were mixed."""
    lines = []
    if others := sorted({each.code for each in used} - {code_version()}):
        lines.append(f"The archive holds dcm {code_version()}, but some rows were made by dcm {', '.join(others)}.")
    pinned = _most_used_versions(used)
    if mixed := sorted({name for each in used for name, version in each.versions.items() if version != pinned[name]}):
        lines.append(f"The rows were made with several versions of {', '.join(mixed)}. The most used are pinned.")
    return lines


def python_release(used: Counter[Software]) -> str:
    """Return the release of Python, such as 3.12, that computed most of a study's stored results."""
    return _most_used_versions(used).get("python", platform.python_version()).rpartition(".")[0]


def requirements(used: Counter[Software], wheel: Path) -> str:
    """Return the text of a requirements file that installs dcm's wheel and the library versions that a study used.

    Requirements of dcm for which the study recorded no version are pinned as they are installed now.
    """
    pins = {name: metadata.version(name) for name in _needed_by("dcm", {"files"})}
    markers = {
        str(canonicalize_name(x.name)): x.marker for x in _requirements_of("dcm") if "extra" not in str(x.marker)
    }
    for name, version in _most_used_versions(used).items():
        if name not in ("python", "dcm", "R") and not name.startswith("R:"):
            pins[canonicalize_name(name)] = version
    lines = [f"{x}=={pins[x]}; {markers[x]}" if markers.get(x) else f"{x}=={pins[x]}" for x in sorted(pins)]
    return "\n".join([f"./{wheel.name}", *lines, ""])


def write_wheel(folder: Path) -> Path:
    """Pack the running dcm into a wheel in this folder, so that an archive depends on no copy of it elsewhere."""
    installed = metadata.distribution("dcm")
    stem = f"dcm-{installed.version}"
    contents = {name: path.read_bytes() for name, path in _package_files()}
    texts = {name: installed.read_text(name) or "" for name in ("METADATA", "entry_points.txt", "licenses/LICENSE")}
    texts["WHEEL"] = "Wheel-Version: 1.0\nGenerator: dcm\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    contents |= {f"{stem}.dist-info/{name}": text.encode() for name, text in texts.items()}
    record = [f"{name},sha256={_wheel_digest(content)},{len(content)}\n" for name, content in contents.items()]
    contents[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in contents.items():
            wheel.writestr(name, content)
    return path


def _most_used_versions(used: Counter[Software]) -> dict[str, str]:
    counts: Counter[tuple[str, str]] = Counter()
    for each, count in used.items():
        counts.update(dict.fromkeys(each.versions.items(), count))
    return dict(pair for pair, _ in reversed(counts.most_common()))


def _requirements_of(name: str) -> list[Requirement]:
    return [Requirement(line) for line in metadata.requires(name) or ()]


def _needed_by(name: str, extras: set[str]) -> Iterator[str]:
    """Yield the installed packages that this one names as its own requirements, with these extras."""
    for each in _requirements_of(name):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in extras):
            with suppress(metadata.PackageNotFoundError):
                yield canonicalize_name(metadata.distribution(each.name).name)


def _package_files() -> Iterator[tuple[str, Path]]:
    """Yield each file of dcm with its name in a wheel. In a clone the workflow lies beside the package."""
    roots = {name: Path(spec.origin).parent for name in _PACKAGES if (spec := find_spec(name)) and spec.origin}
    roots |= {f"dcm/_workflow/{name}": WORKFLOW_ROOT / name for name in _WORKFLOW}
    for name, root in roots.items():
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if path.is_file() and not {"__pycache__", "results", ".snakemake"} & set(path.relative_to(root).parts):
                yield (name / path.relative_to(root)).as_posix(), path


def _wheel_digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
