"""The groups in which `help(dcm.fit)` and the commands' `--help` list the keywords, with the everyday ones first."""

from collections.abc import Mapping
from typing import TypeVar

from dcm.io.reading_keywords import DESIGN_KEYWORDS

Entry = TypeVar("Entry")

OF_SOME_METHODS = "Options of some methods"  # This group takes every keyword that no other lists.
_GROUPS = {
    "Everyday": ("id", "items", "key", "missing", "group", "weights", "model", "method", "seed"),
    "Skills": ("latent", "cuts", "hierarchy", "attributes", "levels"),
    "Items": ("partial_credit", "options", "monotone", "tied", "prior", "prior_for", "bound"),
    "Values from an earlier fit": ("fixed", "start", "drift"),
    "Covariates and occasions": ("covariates", "time", "occasions"),
    "Survey designs": DESIGN_KEYWORDS,
    "Codes and layouts of files": (
        *("wrong", "scores", "version", "letter_order", "answer_string"),
        *("long", "repeated", "skip_rows", "encoding"),
    ),
    "Cores": ("threads", "workers", "client"),
}


def grouped(keywords: Mapping[str, Entry]) -> dict[str, dict[str, Entry]]:
    """Sort entries, given by keyword, under their headings. A heading without entries is left out."""
    rest = dict(keywords)
    groups = {heading: {name: rest.pop(name) for name in names if name in rest} for heading, names in _GROUPS.items()}
    return {heading: entries for heading, entries in (groups | {OF_SOME_METHODS: rest}).items() if entries}
