"""This module finds the workflow's files, in a clone or an installed package, and copies templates for `dcm init`."""

import json
from pathlib import Path

from dcm.errors import InputError
from dcm.messages import suggestion
from dcm.writing import check_replaceable

_PACKAGE = Path(__file__).absolute().parents[2]
WORKFLOW_ROOT = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parent

SCHEMA_FILE = "study.schema.json"


def write_template(name: str, folder: Path) -> list[Path]:
    """Copy a template's files, none of which may exist yet. The study file comes first in the list returned."""
    from dcm.study.run.schema import study_schema

    templates = _templates()
    if name not in templates:
        raise InputError(f"There is no template {name!r}. {suggestion(name, list(templates))}")
    targets = {folder / target: source for target, source in templates[name].items()}
    for target in targets:
        if target.exists() or target.is_symlink():
            raise InputError(f"{target} exists already, so nothing was written.")
    if name != "slurm":
        check_replaceable(folder / SCHEMA_FILE, lambda path: b'"A Monte Carlo study."' in path.read_bytes())
    for target, source in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    if name != "slurm":
        (folder / SCHEMA_FILE).write_text(json.dumps(study_schema(), indent=1), encoding="utf-8")
    return sorted(targets, key=lambda path: path.suffix != ".yaml")


def _templates() -> dict[str, dict[str, Path]]:
    """Return, for each template, the names of the files that it writes and where they come from."""
    templates = {
        folder.name: {path.name: path for path in sorted(folder.iterdir()) if path.is_file()}
        for folder in sorted((WORKFLOW_ROOT / "workflow" / "templates").iterdir())
    }
    studies = WORKFLOW_ROOT / "workflow" / "studies"
    others = {path.relative_to(studies).as_posix(): path for path in studies.rglob("*") if path.is_file()}
    for study in sorted(studies.glob("*.yaml")):
        text = study.read_text(encoding="utf-8")
        named = {name: path for name, path in others.items() if name in text and path.suffix != ".yaml"}
        templates[study.stem] = {study.name: study} | named
    return templates | {"slurm": {"slurm/config.yaml": WORKFLOW_ROOT / "profiles" / "slurm" / "config.yaml"}}
