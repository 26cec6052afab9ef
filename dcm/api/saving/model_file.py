"""A fit as a file: a zip of plain NumPy arrays and one JSON header. Reading it never runs code."""

import json
import zipfile
from dataclasses import asdict, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dcm.api.saving.migrations import MIGRATIONS
from dcm.data import MISSING, QMatrix, Responses
from dcm.data.sparse_log import Log
from dcm.engines.solution import Solution, Start, traced
from dcm.errors import InputError
from dcm.estimators.base import Estimator, Size
from dcm.estimators.registry import named
from dcm.model.covariates import Covariates, Support
from dcm.model.model import Model
from dcm.writing import check_replaceable, is_saved_fit, write_atomically

FORMAT = "dcm fit"
FORMAT_VERSION = 2
USUAL_NAME = "model.dcm"


class Saved(NamedTuple):
    """What a `Fit` is made of. `known` holds what it has worked out from persons who are no longer at hand."""

    model: Model
    solution: Solution
    options: Estimator
    automatic: tuple[str, ...]
    responses: Responses | None
    known: dict[str, Any]


def write(saved: Saved, path: Path) -> None:
    model, definition = saved.model, saved.model.q.definition
    arrays = {"q": definition.pop("entries"), "parameters": saved.solution.parameters.flat()}
    header: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "dcm_version": version("dcm"),
        "options": saved.options.model_dump(),
        "automatic": saved.automatic,
        "q": definition,
        "group_codes": model.group_codes,
        "covariates": model.covariates and asdict(model.covariates),
        "groups": model.groups,
        "n_persons": round(model.structure.n_persons * model.n_groups),
    }
    parts = {"solution": _values(saved.solution), "known": saved.known}
    if saved.responses:
        parts["responses"] = _values(saved.responses)
        if isinstance(log := saved.responses.answers, Log):
            parts["responses"] |= {"answers": np.array([log.persons, log.items, log.values]), "n_logged": len(log)}
    for part, values in parts.items():
        header[part] = {}
        for name, value in values.items():
            if isinstance(value, np.ndarray) and value.dtype != object:
                arrays[f"{part}.{name}"] = value
            else:
                header[part][name] = value
    text = json.dumps(header, default=lambda value: value.tolist())
    check_replaceable(path, is_saved_fit)
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)


def _values(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name != "parameters"}


def read(path: Path) -> Saved:
    try:
        file = path.expanduser().open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            arrays = {Path(member.filename).stem: _read_array(archive, member) for member in archive.infolist()}
        header = json.loads(arrays["header"].tobytes())
        _require(header["format"] == FORMAT, "format")
        while migrate := MIGRATIONS.get(header["format_version"]):
            migrate(header, arrays)
            header["format_version"] += 1
        if header["format_version"] == FORMAT_VERSION:
            return _rebuild(header, arrays)
    except Exception as error:  # damaged bytes make zipfile, zlib and NumPy raise errors of every kind
        raise InputError(f"{path} is not a fit saved by dcm, or it is damaged ({error}).") from None
    raise InputError(
        f"{path} has format version {header['format_version']}, from dcm {header.get('dcm_version')}. "
        f"This dcm reads up to version {FORMAT_VERSION}, so update it."
    )


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        _require(not file.read(), member.filename)  # which also makes zipfile compare the checksum
        return array


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Saved:
    """The kernels trust types, shapes and indices, so a file's are checked."""

    def values(part: str) -> dict[str, Any]:
        stored = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{part}.")}
        return header[part] | stored

    q, groups = QMatrix.of(arrays["q"], **header["q"]), tuple(header["groups"])
    options = named(header["options"]["method"])(**header["options"])
    options.resolved(Size(q.n_attributes, header["n_persons"], q.n_items, len(groups) or 1))
    model = options.model_for(q, header["n_persons"], groups, _covariates(header.get("covariates"), len(groups) or 1))
    model = replace(model, group_codes=tuple(header.get("group_codes", ())))
    size = q.offsets[-1] + model.n_groups * model.structure.size
    _require(_is(arrays["parameters"], np.float64, size), "parameters")
    solution = Solution(model.unflatten(arrays["parameters"]), **values("solution"))
    solution.starts = [Start(*start) for start in solution.starts]
    _require(solution.trace is None or solution.trace.shape[2:] == traced(model).shape, "trace")
    _require(solution.draws is None or solution.draws.shape[1:] == (size,), "draws")
    for point in (solution.parameters, *solution.points(model)):
        _require(np.isfinite(point.attributes).all() and ((point.eta > 0) & (point.eta < 1)).all(), "parameters")
    responses = _responses(values("responses"), model) if "responses" in header else None
    return Saved(model, solution, options, tuple(header["automatic"]), responses, values("known"))


def _covariates(stored: dict[str, Any] | None, n_groups: int) -> Covariates | None:
    if stored is None:
        return None
    terms, references = (tuple(map(tuple, stored[name])) for name in ("terms", "references"))
    centre, scale = (np.array(stored[name], dtype=float) for name in ("centre", "scale"))
    supports = tuple(Support(*(np.array(part, dtype=float) for part in own)) for own in stored["supports"])
    shapes = all(points.shape == (*shares.shape, len(terms)) for points, shares in supports)
    _require(shapes and len(supports) == n_groups and centre.shape == scale.shape == (len(terms),), "covariates")
    return Covariates(terms, references, centre, scale, supports)


def _responses(values: dict[str, Any], model: Model) -> Responses:
    if isinstance(values["ids"], list):
        values["ids"] = np.array(values["ids"], dtype=object)
    values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
    values["covariate_terms"] = tuple(map(tuple, values.get("covariate_terms", ())))
    answers = values["answers"]
    if n := values.pop("n_logged", 0):
        limits = np.array([[n], [model.q.n_items], [MISSING]])
        _require(_is(answers, np.int64, 3, answers.shape[1]) and ((answers >= 0) & (answers < limits)).all(), "answers")
        values["answers"] = Log.of(answers[0], answers[1], answers[2], (n, model.q.n_items))
    else:
        _require(_is(answers, np.uint8, len(answers), model.q.n_items) and answers.max() <= MISSING, "answers")
    data = Responses(**values)
    n, weights, groups = data.n_persons, data.weights, data.groups
    for name, own in vars(data).items():
        _require(not isinstance(own, np.ndarray) or len(own) == n, name)
    _require(weights is None or (_is(weights, np.float64, n) and (weights >= 0).all()), "weights")
    if groups is not None or model.groups:
        known = range(len(model.groups) * (data.group_names == model.groups))
        _require(groups is not None and _is(groups, np.int64, n) and np.isin(groups, known).all(), "groups")
    return data


def _is(array: np.ndarray, dtype: type, *shape: int) -> bool:
    return array.dtype == dtype and array.shape == shape and array.flags.c_contiguous


def _require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"invalid {part}")
