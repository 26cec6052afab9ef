"""The keywords that say how to read the data. `dcm.fit`, `fit.score` and the commands' flags all follow this list."""

from typing import Any, NamedTuple


class Keyword(NamedTuple):
    flag_type: Any  # as typer takes it. The values of a list[str] may also be joined by commas
    help: str


READING_KEYWORDS = {
    "id": Keyword(str, "The column of the persons' ids."),
    "weights": Keyword(str, "The column of sampling weights."),
    "group": Keyword(str, "The column of the persons' groups."),
    "cluster": Keyword(str, "The column of the units that were sampled whole, such as schools."),
    "strata": Keyword(str, "The column of the strata within which clusters were sampled."),
    "jackknife": Keyword(list[str], "Two columns, the zone and the half, of a jackknife such as TIMSS's."),
    "replicate_weights": Keyword(list[str], "The columns of replicate weights, by name or by a pattern: 'W_FSTURWT*'."),
    "fay": Keyword(float, "Fay's factor of the replicate weights; by default PISA's 0.5."),
    "replicate_factor": Keyword(float, "In place of Fay's factor, the multiplier of the replicates' sum of squares."),
    "covariates": Keyword(list[str], "The columns that predict mastery."),
    "time": Keyword(str, "The column of occasions, where persons have a row for each."),
    "occasions": Keyword(list[str], "The occasions in order, where neither their names nor the rows show it."),
    "partial_credit": Keyword(bool, "Items have the scores 0, 1, 2 and so on."),
    "items": Keyword(list[str], "The columns that are items: names, a range 'first:last' or a pattern 'pre_*'."),
    "key": Keyword(str, "Each item's right option, for answers such as A, B, C: a file, or in Python also a dict."),
    "long": Keyword(list[str], "Three columns, the person, item and score, of a table with a row per answer."),
    "repeated": Keyword(str, "Which counts if such a table repeats a person and item: first, last or best."),
    "missing": Keyword(list[str], "Further codes for no answer, such as 8 and 9."),
    "wrong": Keyword(list[str], "Further codes that count as wrong, such as that for an omitted item."),
    "encoding": Keyword(str, "The encoding of text files that are not UTF-8, such as cp1252 or gbk."),
}
DESIGN_KEYWORDS = ("cluster", "strata", "jackknife", "replicate_weights", "fay", "replicate_factor")


def pop_reading(keywords: dict[str, Any]) -> dict[str, Any]:
    """Take out those that `read_data` takes."""
    return {name: keywords.pop(name) for name in READING_KEYWORDS if name in keywords}
