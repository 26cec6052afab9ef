"""This module lists the keywords for reading data, which `dcm.fit`, `fit.score` and the commands' flags follow."""

from typing import Any, NamedTuple


class Keyword(NamedTuple):
    """This says how a keyword for reading data appears on the command line: its flag's type, and its help text."""

    flag_type: Any  # This is the type that typer gets. The values of a list[str] may also be joined by commas.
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
    "occasions": Keyword(
        list[str],
        "The occasions in order. Without `time`, their columns stand side by side: pre,post or `pre=t1*,post=t2*`.",
    ),
    "partial_credit": Keyword(bool, "Items have the scores 0, 1, 2 and so on."),
    "levels": Keyword(bool, "Q holds the level of each attribute that an item needs: 1, 2, 3 and so on."),
    "options": Keyword(bool, "With `key`, learn what each wrong option says of the attributes."),
    "items": Keyword(list[str], "The columns that are items: names, a range 'first:last' or a pattern 'pre_*'."),
    "key": Keyword(str, "Each item's right option, for answers such as A, B, C: a file, or in Python also a dict."),
    "version": Keyword(str, "The column of the test's versions, where `key` has a row for each."),
    "letter_order": Keyword(
        list[str], "Whether ABC is wrong for the key CAB: matters or ignored; by item, T1=matters."
    ),
    "scores": Keyword(list[str], "What each code or point value counts, as in 20=2,10=1,else=0; by item, T1:20=2."),
    "answer_string": Keyword(str, "The column that holds all of a person's answers, with a character for each item."),
    "long": Keyword(list[str], "Three columns, the person, item and score, of a table with a row per answer."),
    "repeated": Keyword(str, "Which counts if such a table repeats a person and item: first, last or best."),
    "missing": Keyword(list[str], "Further codes for no answer, such as 8 and 9; by item, T1=6 or T1:T5=6."),
    "wrong": Keyword(list[str], "Further codes that count as wrong, such as that for an omitted item; by item, T1=9."),
    "skip_rows": Keyword(list[str], "Rows that are no persons, such as averages: their numbers or labels, or none."),
    "encoding": Keyword(str, "The encoding of text files that are not UTF-8, such as cp1252 or gbk."),
}
DESIGN_KEYWORDS = ("cluster", "strata", "jackknife", "replicate_weights", "fay", "replicate_factor")


def pop_reading(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the keywords that say how to read the data, such as `id` and `key`, from `keywords`, and return them."""
    return {name: keywords.pop(name) for name in READING_KEYWORDS if name in keywords}
