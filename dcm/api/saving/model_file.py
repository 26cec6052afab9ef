"""A model as a file: a zip of plain NumPy arrays and one JSON header. Reading it never runs code."""

import json
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from dcm.api.parts.fit_parts import FitParts
from dcm.api.saving import schema
from dcm.api.saving.migrations import MIGRATIONS
from dcm.errors import InputError
from dcm.writing import check_replaceable, is_saved_fit, write_atomically

FORMAT = "dcm fit"
USUAL_NAME = "model.dcm"


def write(parts: FitParts, path: Path) -> None:
    """Write all that the parts hold, their persons included. Only an earlier saved model is replaced."""
    plain, arrays = schema.split_arrays(schema.record_of(parts))
    header = {"format": FORMAT, "format_version": schema.VERSION, "dcm_version": version("dcm"), "parts": plain}
    text = json.dumps(header, default=lambda value: value.tolist())
    check_replaceable(path, is_saved_fit)
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)  # type: ignore[arg-type]


def read(path: Path) -> FitParts:
    """Read a file of this or any earlier format."""
    try:
        file = path.expanduser().open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            arrays = {Path(member.filename).stem: _read_array(archive, member) for member in archive.infolist()}
        header = json.loads(arrays.pop("header").tobytes())
        schema.require(header["format"] == FORMAT, "format")
        while migrate := MIGRATIONS.get(header["format_version"]):
            migrate(header, arrays)
            header["format_version"] += 1
        if header["format_version"] == schema.VERSION:
            return schema.parts_from(schema.join_arrays(header["parts"], arrays))
    except Exception as error:  # damaged bytes make zipfile, zlib and NumPy raise errors of every kind
        raise InputError(f"{path} is not a fit saved by dcm, or it is damaged ({error}).") from None
    raise InputError(
        f"{path} has format version {header['format_version']}, from dcm {header.get('dcm_version')}. "
        f"This dcm reads up to version {schema.VERSION}, so update it."
    )


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        schema.require(not file.read(), member.filename)  # reading to the end makes zipfile compare the checksum
        return array
