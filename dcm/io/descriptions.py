"""Read what each attribute means, for reports."""

from collections.abc import Sequence

from dcm.data.cell_values import texts
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.io.name_lookup import find_names
from dcm.messages import suggestion


def read_descriptions(path: str, attributes: Sequence[str], encoding: str | None = None) -> dict[str, str]:
    """Read a file with two columns: an attribute's name and its description."""
    table = read_file(path, ("attribute", "skill", "description"), encoding)
    if len(table.names) != 2:
        raise InputError(f"{table.source} has {len(table.names)} columns. It needs two: attribute and description.")
    names, descriptions = map(texts, table.cells([0, 1]).T)
    if table.names[0] in attributes:  # The first row was no header.
        names, descriptions = [table.names[0], *names], [table.names[1], *descriptions]
    table.check_decoded([*names, *descriptions])
    given = {name: description for name, description in zip(names, descriptions, strict=True) if name}
    described = {}
    for name, found in zip(given, find_names(list(given), attributes, "Q"), strict=True):
        if found is None:
            raise InputError(f"{table.source}: there is no attribute {name!r}. {suggestion(name, attributes)}")
        described[attributes[found]] = given[name]
    return described
