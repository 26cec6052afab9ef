"""This module finds the keys and seeds that dcm 0.1 and 0.2 gave to users' functions, so that their results stay.

Those versions made the keys from a function's syntax tree, which is not done any more. But they also wrote the tree's
digest into plan.json, and the keys follow from that. Whether the function has been edited since is settled by
repeating stored fits, in `dcm.study.run.spot_checks`. The formulas here are frozen.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, TypeAdapter

from dcm.errors import InputError
from dcm.study.spec.keys_and_seeds import condition_key, digest, store_folder
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.named_files import bytes_digest, relative_name
from dcm.writing import write_text


class ReleasedFunction(BaseModel):
    """This is what dcm 0.1 or 0.2 recorded about a user's function, which locates its stored results."""

    code: str  # This hash and `context` were taken of pieces of the function's syntax tree.
    context: str = ""
    methods: tuple[str, ...] = ()
    is_doubtful: bool = False  # If so, dcm 0.2 did not trust the rows of dcm 0.1.
    adopted_code: str | None = None  # This was `UserFunction.code` when today's dcm first ran the study.

    def generator_seed(self, study_seed: int, settings: dict[str, Any]) -> str:
        """Return the text from which dcm 0.1 and 0.2 derived the seeds for the data sets of a user's generator."""
        return condition_key(study_seed, [self.code, settings])

    def generator_key(self, seed: str, revisions: dict[str, int], results: Path, source: Path) -> str:
        """Return the hash that names the folder in which dcm 0.2 stored the data sets of a user's generator."""
        return _with_changed_files(digest([seed, self.context, revisions]), results, source)

    def estimator_key(
        self, options: dict[str, Any], true_q: bool, revisions: dict[str, int], results: Path, source: Path
    ) -> str:
        """Return the hash that names the folder in which dcm 0.2 stored the fits of a user's estimator.

        `true_q` says that the estimator was given the true Q, and not the one with simulated errors.
        """
        return _with_changed_files(digest([options, self.code, self.context, true_q, revisions]), results, source)


_BY_LABEL = TypeAdapter(dict[str, ReleasedFunction])


def label_of(function: UserFunction, source: Path) -> str:
    """Return the name and files of a user's function as one text, by which dcm 0.2's record of it is looked up."""
    return json.dumps([function.name, *(relative_name(path, source) for path in (function.path, *function.files))])


def released_functions(results: Path, source: Path) -> dict[str, ReleasedFunction]:
    """Return what dcm 0.1 or 0.2 recorded about each user's function in this study, by its name and files."""
    if _kept(results).exists():
        return _BY_LABEL.validate_json(_kept(results).read_bytes())
    functions = {}
    for plan in _released_plans(results):
        entries = [x["generator"] for x in plan["conditions"]] + [x["fitter"]["function"] for x in plan["cells"]]
        for entry in {json.dumps(entry): entry for entry in entries if entry}.values():
            names = [_within(PurePosixPath(path), plan["source"]) for path in (entry["path"], *entry["files"])]
            released = ReleasedFunction.model_validate(entry)
            with suppress(InputError):  # The function may have been deleted since.
                released.adopted_code = UserFunction.find(f"{names[0]}:{entry['name']}", source, names[1:]).code
            functions[json.dumps([entry["name"], *(relative_name(source / x, source) for x in names)])] = released
    return functions


def keep_released_functions(results: Path, source: Path) -> None:
    """Copy what the earlier plan.json says of users' functions into the store, before a run replaces that file."""
    if not _kept(results).exists() and (functions := released_functions(results, source)):
        write_text(_kept(results), _BY_LABEL.dump_json(functions).decode())


def _kept(results: Path) -> Path:
    return store_folder(results) / "versions" / "released.json"


def _released_plans(results: Path) -> Iterator[dict[str, Any]]:
    """Yield the plans of a study's last summaries and of its last run, where dcm 0.1 or 0.2 wrote them."""
    for path in (results / "plan.json", results / "jobs" / "plan.json"):
        if path.exists() and (plan := json.loads(path.read_bytes()))["format"] <= 2:
            yield plan


def _within(path: PurePosixPath, folder: str) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _with_changed_files(key: str, results: Path, source: Path) -> str:
    """Return the hash under which a user's function's results are stored, altered if a file that it read has changed.

    dcm 0.2 recorded which files the function read, and what they held at the time.
    """
    changed = {}
    for entry in (store_folder(results) / "reads" / key).glob("*.json"):
        name, first = json.loads(entry.read_bytes())
        with suppress(OSError):
            if first and (now := bytes_digest(source.resolve() / name)) != first:
                changed[name] = now
    return digest([key, changed]) if changed else key
