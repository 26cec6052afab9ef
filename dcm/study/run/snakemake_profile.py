"""This module supplies those of the workflow's default Snakemake settings that depend on how Snakemake was called.

Snakemake lets a workflow's profile override a site's. A fixed `cores: all` would thus cut every cluster job down to the
cores of the login node. The profile is a template instead, which asks `missing_settings` what to add.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from snakemake.cli import get_argument_parser

from dcm.engines.threads import available_cores

OUR_SLURM_EXECUTOR = "dcm-slurm"

_LOCAL_EXECUTORS = (None, "local", "dryrun", "touch")
_CLUSTER_RETRIES = 2
_CLUSTER_LATENCY_SECONDS = 60
_NO_LIMIT_OF_CORES = 1_000_000
_FLAGS_THAT_ASK_FOR_MESSAGES = (
    "logger",
    "verbose",
    "printshellcmds",
    "dryrun",
    "touch",
    "debug_dag",
    "show_failed_logs",
)


def missing_settings(command_line: Sequence[str]) -> dict[str, Any]:
    """Return the Snakemake settings that a study needs and that this command line and its profiles do not give."""
    words = list(takewhile("--".__ne__, command_line))
    parser = get_argument_parser()
    given = parser.parse_known_args(words)[0]
    if given.profile not in (None, ["none"]):
        given = get_argument_parser(profiles=given.profile).parse_known_args(words)[0]
    settings = _for_this_machine(given) if given.executor in _LOCAL_EXECUTORS else _for_a_cluster(given, parser)
    if not any(getattr(given, flag) for flag in _FLAGS_THAT_ASK_FOR_MESSAGES):
        settings["logger"] = ["dcm"]
    return settings


def _for_this_machine(given: Namespace) -> dict[str, Any]:
    # In a real run Snakemake itself takes --jobs for the number of cores.
    lacks_cores = given.cores is None and (given.jobs is None or given.dryrun)
    return {"cores": given.jobs or available_cores()} if lacks_cores else {}


def _for_a_cluster(given: Namespace, parser: ArgumentParser) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "retries": given.retries or _CLUSTER_RETRIES,
        "latency-wait": max(given.latency_wait, _CLUSTER_LATENCY_SECONDS),
    }
    if given.dryrun and given.cores is None:
        settings["cores"] = _NO_LIMIT_OF_CORES  # A dry run would otherwise show every job with one core.
    if given.executor in ("slurm", OUR_SLURM_EXECUTOR):
        settings["executor"] = OUR_SLURM_EXECUTOR
        for name, value in vars(given).items():
            if name.startswith("slurm_") and hasattr(given, f"dcm_{name}") and value != parser.get_default(name):
                settings[f"dcm_{name}".replace("_", "-")] = value
    return settings
