"""Read responses from wherever the user has them, and fit Q to what they hold."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data.coding import Coding
from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses
from dcm.data.sparse_log import of_items
from dcm.errors import InputError
from dcm.io.answers.choices import Choices
from dcm.io.option_columns import with_option_columns, with_options_seen
from dcm.io.q_reader import read_q
from dcm.io.table_reader import Reader, Reading
from dcm.messages import listing


def read_data(responses: Any, q: Any, **options: Any) -> tuple[Responses, QMatrix]:
    """Read and check the answers and the Q-matrix together, as `dcm.fit` does first.

    Parameters
    ----------
    responses : path, DataFrame, array or Responses
        The answers, with a row for each person, or under `long` for each answer.
    q : str, path, DataFrame, array, dict or QMatrix
        Anything that `read_q` takes.
    **options
        The keywords of `dcm.fit` that read data, such as `id`, `missing`, `key`, `partial_credit` and `levels`.

    Returns
    -------
    responses : Responses
        The answers, as binary columns in the order of the returned Q-matrix.
    q : QMatrix
        It has the steps, options and occasions that the answers have shown, and under `items` only the chosen items.
        If it had no names for its items, it takes those of the answers' columns.

    Examples
    --------
    >>> responses, q = read_data({"sum": [0, 1, 2]}, {"sum": ["add"]}, partial_credit=True)
    >>> q.items, np.asarray(responses).tolist()
    (('sum step 1', 'sum step 2'), [[0.0, nan], [1.0, 0.0], [1.0, 1.0]])
    """
    try:
        checked_q = read_q(q, encoding=options.get("encoding"), levels=bool(options.get("levels")))
        reader = _reader(responses, checked_q, False, options, may_grow=True)
        if isinstance(responses, Responses) and checked_q.by_item is not checked_q:
            return reader.expanded(responses), checked_q
        read = reader.read(responses)
    except InputError as error:
        if _fit_when_swapped(responses, q, options):
            raise InputError(f"The responses and Q seem to be swapped: the responses come first. ({error})") from None
        raise
    coding, checked = _as_read(checked_q.coding, read), read.responses
    if (learn := bool(options.get("options"))) or coding.options:
        choices = _choices(read)
        coding = with_options_seen(coding, choices, learn)
        checked = with_option_columns(checked, coding, choices)
    if some_left_out := len(read.present) < len(coding.items):
        coding, checked = _of_chosen_items(coding, checked, read.present)
    try:
        final = QMatrix.from_coding(coding)
    except InputError as error:
        raise InputError(f"Q: {error}") from None
    return _named(checked, final, renamed=some_left_out), final


def read_responses(source: Any, q: QMatrix, *, short_form: bool = False, **options: Any) -> Responses:
    """Read answers for a Q-matrix that is settled, such as that of a fitted model.

    Parameters
    ----------
    source : path, DataFrame, array or Responses
        The answers.
    q : QMatrix
        The result has its binary columns, in its order. If its items have options, it supplies their key.
    short_form : bool
        Whether an item without a column counts as not given. One person may then come as a Series, a dict or a list.
    **options
        The keywords of `dcm.fit` that read data, such as `id` and `missing`.

    Returns
    -------
    Responses

    Examples
    --------
    >>> q = read_q({"I1": ["add"], "I2": ["carry"]})
    >>> np.asarray(read_responses({"I2": 1}, q, short_form=True)).tolist()
    [[nan, 1.0]]
    """
    reader = _reader(source, q, short_form, options)
    if isinstance(source, Responses) and q.by_item is not q:
        return reader.expanded(source)
    read = reader.read(source)
    return _named(
        with_option_columns(read.responses, q.coding, _choices(read)) if q.coding.options else read.responses, q
    )


def _reader(source: Any, q: QMatrix, short_form: bool, options: dict[str, Any], may_grow: bool = False) -> Reader:
    """Make the object that reads tables of answers for Q. If the user gives no key, any right options in Q serve.

    The other arguments are those of `Reader.of`.
    """
    if q.coding.options and options.get("key") is None:
        key = q.coding.key
        options = options if isinstance(source, Responses) else options | {"key": key}
    return Reader.of(q, short_form, options, may_grow)


def _choices(read: Reading) -> Choices:
    if (choices := read.choices()) is None:
        raise InputError("options: this needs the options that the persons chose, and the right ones as `key`.")
    return choices


def _named(responses: Responses, q: QMatrix, renamed: bool = False) -> Responses:
    """Label the responses with Q's names for the columns, if they were `renamed` or an item takes several columns."""
    return replace(responses, items=q.items) if renamed or q.by_item is not q else responses


def _as_read(coding: Coding, read: Reading) -> Coding:
    """Return `coding`, which describes Q's items, with the names, top scores and occasions found in the responses."""
    names = read.responses.items
    if names is not None and (names != coding.items or not coding.names_items):
        coding = coding.with_item_names(names)
    if read.n_steps is not coding.top_scores and not np.array_equal(read.n_steps, coding.top_scores):
        coding = coding.with_top_scores(read.n_steps)
    return coding if read.occasions == coding.occasions else coding.changed(occasions=read.occasions)


def _of_chosen_items(coding: Coding, responses: Responses, chosen: Sequence[int]) -> tuple[Coding, Responses]:
    """Keep only the `chosen` items in Q's description of them and in the responses, and add a note that says so."""
    kept = np.isin(np.arange(len(coding.items)), chosen)
    fewer, note = coding.of_items(kept), f"`items` chooses {len(chosen)} of Q's {len(kept)} items."
    if unmeasured := [name for name in coding.attributes if name not in fewer.attributes]:
        note += f" None of them measures {listing(unmeasured)}, which are left out."
    columns = np.tile(kept, coding.n_occasions)[coding.chains.chain_of]
    answers = of_items(responses.answers, columns, closed_up=True)
    return fewer, replace(responses, answers=answers, notes=(*responses.notes, note))


def _fit_when_swapped(responses: Any, q: Any, options: dict[str, Any]) -> bool:
    """Tell whether the user has swapped the responses and Q, by trying to read each as the other."""
    with suppress(InputError):
        return len(read_responses(q, read_q(responses, encoding=options.get("encoding")), **options)) > 0
    return False
