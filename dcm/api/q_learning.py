"""`dcm.learn_q`: check the input, run the chains, and label what they found."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from dcm.api.fit_keywords import checked
from dcm.api.learnt_q import LearntQ
from dcm.api.status_line import status_line
from dcm.cluster import mapper
from dcm.data import MAX_ATTRIBUTES, QMatrix, profile_labels
from dcm.discovery import attribute_count
from dcm.discovery.factor_starts import Factors
from dcm.discovery.pooled_chains import Learner, Settings, matching
from dcm.discovery.q_chain import Draws, for_chains
from dcm.discovery.undetermined_entries import SURE, undetermined_notes
from dcm.engines.counted_persons import counted
from dcm.engines.runner import Runner
from dcm.engines.threads import available_cores
from dcm.errors import InputError
from dcm.io.reading_keywords import pop_reading
from dcm.io.without_q import PartialQ, read_answers, read_partial_q
from dcm.messages import listing, numbered

MAX_ITEMS = 5000  # the limit arises because all items' correlations are held in memory
_WIDEST_ROW = 8  # attributes
_SAME_ATTRIBUTE = 0.5  # two columns of Q match if they have this share of their items in common


def learn_q(
    responses: Any,
    k: int | Sequence[int] | None = None,
    *,
    fixed: Any = None,
    expert: Any = None,
    max_attributes: int = 4,
    starts: int | None = None,
    burn_in: int = 80,
    kept: int = 80,
    seed: int = 0,
    threads: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> LearntQ:
    """Learn the Q-matrix from the answers alone, and the number of attributes too unless it is given.

    Parameters
    ----------
    responses : path, data frame or array
        The answers, as for `dcm.fit`.
    k : int or list of int, optional
        The number of attributes, or the numbers to choose among. By default it is searched for.
    fixed : path or data frame, optional
        A Q whose entries are held. Items that it lacks, and cells that it leaves empty, are learnt.
    expert : path or data frame, optional
        A Q to compare with. It orders and names the attributes, and has no say in the entries.
    max_attributes : int
        The most attributes that a learnt row may have.
    starts : int, optional
        How many chains run for each number of attributes. The default is 3, or 2 for large data.
    burn_in, kept : int
        How many iterations each chain discards, and how many it then uses.
    seed : int
        The seed of the chains.
    threads, workers, client, progress : optional
        Where the work is done and whether it is shown, as for `dcm.fit`.
    **keywords
        The keywords of `dcm.fit` that say how to read the answers, and which model the result's `fit` has.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate([[1, 0], [0, 1]] * 5, n=400, seed=1)
    >>> dcm.learn_q(data.responses, k=2).q.to_frame().head(2).to_numpy().tolist()
    [[1, 0], [0, 1]]
    """
    settings = Settings(
        _whole("max_attributes", max_attributes, 1, _WIDEST_ROW),
        None if starts is None else _whole("starts", starts, 1, 1000),
        _whole("burn_in", burn_in, 0, 100_000),
        _whole("kept", kept, 4, 100_000) // 2 * 2,
        _whole("seed", seed, 0, np.inf),
        available_cores() if threads is None else _whole("threads", threads, 1, np.inf),
    )
    reading = pop_reading(keywords)
    checked(keywords)
    everyone, named = read_answers(responses, reading)
    if not attribute_count.LEAST_ITEMS <= named.n_items <= MAX_ITEMS:
        raise InputError(f"Learning Q needs {attribute_count.LEAST_ITEMS} to {MAX_ITEMS} items, not {named.n_items}.")
    held, compared = (
        None if given is None else read_partial_q(given, named.items, option, reading.get("encoding"))
        for option, given in (("fixed", fixed), ("expert", expert))
    )
    ks, sample = _candidates(k, named.n_items, held), for_chains(counted(everyone))
    with mapper(workers, client) as spread, status_line(progress) as tick:
        runner = Runner(spread, 1 if workers is None and client is None else workers or 2, tick)
        learner = Learner(sample, Factors(sample), settings, runner, None if held is None else held.entries)
        most = min(named.n_items // attribute_count.LEAST_ITEMS, MAX_ATTRIBUTES)
        tried = learner.at(ks) if ks else attribute_count.search(learner, most)
    pooled = tried[attribute_count.chosen(tried)]
    order, attributes, beside = _arranged(pooled.draws, held, compared)
    draws = pooled.draws.reordered(order)
    q = QMatrix.of(_entries(draws, held), named.items if named.names_items else None, attributes, "The learnt Q")
    index, sure = pd.Index(q.items, name="item"), draws.share_with(q.entries)
    doubted = undetermined_notes(learner, pooled._replace(draws=draws), q)
    notes = [*doubted, *everyone.notes]
    if (sure < SURE).any():
        notes.append(f"The rows of {listing(index[sure < SURE])} have a probability under {SURE}.")
    if not ks and q.n_attributes == most > 1:
        notes.append(f"K = {most} is the most that {q.n_items} items can identify, and more were not tried.")
    if everyone.unused_columns:
        notes.append(f"These columns were not used: {listing(everyone.unused_columns)}.")
    return LearntQ(
        q,
        pd.DataFrame(draws.probabilities, index, list(attributes)),
        pd.DataFrame({"item": q.items, "q": profile_labels(q.entries), "probability": sure}),
        attribute_count.evidence_table(tried),
        None if beside is None else pd.DataFrame(beside.entries, index, list(beside.attributes)),
        doubted,
        notes,
        everyone,
        keywords | {"seed": seed, "threads": threads, "progress": progress},
    )


def _whole(option: str, value: Any, low: int, high: float) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"from {low} to {high}" if high < np.inf else f"of at least {low}"
        raise InputError(f"{option} must be a whole number {limits}, not {value!r}.")
    return int(value)


def _candidates(k: Any, n_items: int, held: PartialQ | None) -> list[int]:
    """Give the numbers of attributes to try. The list is empty if the number is to be searched for."""
    given = [] if k is None else list(k) if isinstance(k, list | tuple | range | np.ndarray) else [k]
    if k is not None and not given:
        raise InputError("k: give at least one number, or leave it out.")
    if held is not None and given not in ([], [len(held.attributes)]):
        raise InputError(
            f"k is {k}, but `fixed` has {len(held.attributes)} attributes. Give it an empty column for each new one."
        )
    given = given if held is None else [len(held.attributes)]
    return sorted({_whole("k", own, 1, min(n_items, MAX_ATTRIBUTES)) for own in given})


def _arranged(
    draws: Draws, held: PartialQ | None, expert: PartialQ | None
) -> tuple[np.ndarray, Sequence[str], PartialQ | None]:
    """Give the order and the names of the learnt attributes, and the expert's Q with its matching attributes first."""
    k, sure = draws.probabilities.shape[1], draws.probabilities > 0.5
    alone = sure & (sure.sum(axis=1, keepdims=True) == 1)
    # Attributes are ordered by the first item that measures them alone, or else by the first that needs them.
    order = np.lexsort([np.vstack([own, np.ones(k)]).argmax(axis=0) for own in (sure, alone)])
    order, names = (order, numbered("A", k)) if held is None else (np.arange(k), held.attributes)
    if expert is None:
        return order, names, None
    partners = matching(draws.probabilities, np.nan_to_num(expert.entries, nan=0.5))
    stated, pairs = ~np.isnan(expert.entries), {}
    for theirs, own in enumerate(partners):
        mine, other = sure[:, own] & stated[:, theirs], expert.entries[:, theirs] == 1
        if own >= 0 and (mine & other).sum() >= _SAME_ATTRIBUTE * max((mine | other).sum(), 1):
            pairs[int(own)] = theirs
    if held is None:
        order = np.array([*pairs, *(own for own in order if own not in pairs)])
        spare = iter(name for name in numbered("New", k + len(partners)) if name not in expert.attributes)
        names = tuple(expert.attributes[pairs[own]] if own in pairs else next(spare) for own in order)
    shown = [pairs[own] for own in order if own in pairs]
    shown += [theirs for theirs in range(len(partners)) if theirs not in shown]
    return order, names, PartialQ(expert.entries[:, shown], tuple(expert.attributes[theirs] for theirs in shown))


def _entries(draws: Draws, held: PartialQ | None) -> np.ndarray:
    """Return the likeliest Q among a chain's draws, mended so that every attribute has an item.

    An attribute without any is added to the item most likely to need it, unless the user has `held` that entry at 0.
    """
    entries = draws.likeliest()
    for attribute in np.flatnonzero(~entries.any(axis=0)):
        barred = 0 if held is None else held.entries[:, attribute] == 0
        entries[np.argmax(draws.probabilities[:, attribute] - 2 * barred - 1e-6 * entries.sum(axis=1)), attribute] = 1
    return entries
