"""This module starts Snakemake for `dcm run`, with the workflow and the profiles that come with the package."""

import os
import runpy
import sys
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from dcm.study.run.templates import WORKFLOW_ROOT

# `dcm run` names the study file here, since Snakemake's own reading of --configfile is less forgiving than ours.
STUDY_VARIABLE = "DCM_STUDY"


def has_snakemake() -> bool:
    """Say whether Snakemake can run the workflow here. Its rules need a POSIX shell."""
    return os.name == "posix" and find_spec("snakemake") is not None


def call_snakemake(study: Path, arguments: Sequence[str]) -> None:
    """Turn this process into `python -m snakemake` with these further arguments. It exits with Snakemake's status."""
    from snakemake.cli import get_profile_dir

    from dcm.study.run.snakemake_profile import OUR_SLURM_EXECUTOR

    profiles = WORKFLOW_ROOT / "profiles"
    arguments = _with_slurm_as(OUR_SLURM_EXECUTOR, arguments, "--executor", "-e")
    if get_profile_dir("slurm") is None:
        arguments = _with_slurm_as(str(profiles / "slurm"), arguments, "--profile")
    os.environ[STUDY_VARIABLE] = str(study.absolute())
    # The profile is named, since Snakemake would prefer any ./profiles/default, even that of another workflow.
    workflow = [f"--snakefile={WORKFLOW_ROOT / 'Snakefile'}", f"--workflow-profile={profiles / 'default'}"]
    sys.argv = ["snakemake", *workflow, *arguments]
    try:
        runpy.run_module("snakemake", run_name="__main__")
    finally:  # The scheduler leaves a timer running, for which Python would wait a second before it exits.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()


def _with_slurm_as(replacement: str, arguments: Sequence[str], *flags: str) -> list[str]:
    """Replace the value `slurm` of these flags, whether it follows a space or an equals sign."""
    joined = {f"{flag}=slurm": f"{flag}={replacement}" for flag in flags}
    return [
        replacement if word == "slurm" and before in flags else joined.get(word, word)
        for before, word in zip(["", *arguments], arguments, strict=False)
    ]
