"""This module finds the study file that Snakemake was given, on its command line or by an including workflow."""

import os
from pathlib import Path
from typing import Any

import yaml

from dcm.errors import InputError
from dcm.study.run.snakemake_call import STUDY_VARIABLE


def study_and_changes(workflow: Any, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the study file, and the top-level keys that an including workflow has changed in `config`.

    The file itself is read again later, because its line numbers and its folder matter.
    """
    on_command_line = [os.path.relpath(path) for path in workflow.config_settings.configfiles]
    named = on_command_line + ([os.environ[STUDY_VARIABLE]] if STUDY_VARIABLE in os.environ else [])
    if len(named) > 1:
        raise InputError(f"Give one study file, not {' and '.join(named)}.")
    if named:
        return named[0], {}
    assigned = workflow.config_settings.config
    config = {key: value for key, value in config.items() if key not in assigned}
    contents = {str(path): yaml.safe_load(Path(path).read_bytes()) for path in workflow.configfiles}
    studies = [path for path, content in contents.items() if isinstance(content, dict) and "design" in content]
    if len(studies) > 1:
        raise InputError(f"Give one study file, not {' and '.join(studies)}.")
    if studies:
        return studies[0], {key: value for key, value in config.items() if value != contents[studies[0]].get(key)}
    if "design" in config:
        raise InputError('The study has to stand in a file of its own. Name it with `configfile: "study.yaml"`.')
    return "config.yaml", config
