"""Tell the user in which ways the answers fail to determine a learnt Q."""

import numpy as np
import scipy

from dcm.data import MISSING, QMatrix
from dcm.discovery.attribute_count import LEAST_ITEMS
from dcm.discovery.pooled_chains import Learner, PooledStarts, is_clearly_worse
from dcm.engines.counted_persons import weights_of
from dcm.messages import listing

SURE = 0.8  # a row with at least this posterior probability counts as sure
_TOO_ALIKE = 0.85  # the correlation of two attributes, or the share of their items that both have
_MOST_UNSURE, _MOST_DISAGREEMENT = 0.25, 0.1  # shares of the learnt rows


def undetermined_notes(learner: Learner, pooled: PooledStarts, q: QMatrix) -> list[str]:
    """Return a sentence for each sign that the answers do not determine the learnt Q. The list may be empty.

    `pooled` holds the merged draws of the chains, and must have its attributes in the order of `q`.
    """
    draws, names = pooled.draws, np.array(q.attributes, dtype=object)
    if not is_clearly_worse(_independent_scores(learner), draws.scores, 2.5):
        return ["The answers are predicted as well without any attribute, so they say nothing of Q."]
    found = []
    learnt = np.ones(q.n_items, dtype=bool) if learner.fixed is None else np.isnan(learner.fixed).any(axis=1)
    if (unsure := int((draws.share_with(q.entries) < SURE).sum())) > _MOST_UNSURE * learnt.sum():
        found.append(
            f"{unsure} of {learnt.sum()} learnt rows have a probability under {SURE}. More persons would help."
        )
    if pooled.disagreement > _MOST_DISAGREEMENT:
        found.append(f"Starts that predict the answers equally well differ in {pooled.disagreement:.0%} of the rows.")
    if (thin := draws.probabilities.sum(axis=0) < LEAST_ITEMS - 0.5).any():
        found.append(f"Fewer than {LEAST_ITEMS} items measure {listing(names[thin])}, so K may be too large.")
    if len(alike := np.argwhere(np.triu(draws.correlations, 1) > _TOO_ALIKE)):
        pairs = listing(f"{names[a]} and {names[b]}" for a, b in alike)
        found.append(f"Nearly the same persons master {pairs}, so K may be too large.")
    both = q.entries.T.astype(float) @ q.entries
    either = both.diagonal() + both.diagonal()[:, None] - both
    if len(twins := np.argwhere(np.triu(both / either, 1) > _TOO_ALIKE)):
        pairs = listing(f"{names[a]} and {names[b]}" for a, b in twins)
        found.append(f"Nearly the same items measure {pairs}. They may only be levels of one ability.")
    answered = learner.factors.together.diagonal() > 0
    links = scipy.sparse.csr_array(learner.factors.together[np.ix_(answered, answered)] > 0)
    if (parts := scipy.sparse.csgraph.connected_components(links)[0]) > 1 and learner.fixed is None:
        found.append(f"The items fall into {parts} sets that share no persons, so nothing links the sets' attributes.")
    return found


def _independent_scores(learner: Learner) -> np.ndarray:
    """Return each person's predictive log-probability under a model that has no attributes.

    An answer is predicted from the other persons' answers to the same item.
    """
    answers, weights = np.asarray(learner.responses.answers), weights_of(learner.responses)
    scores = np.zeros(len(answers))
    for column in answers.T:
        counts = np.bincount(column, weights, MISSING + 1)[:MISSING]
        others = np.maximum(counts - weights.mean(), 0) + 0.5
        scores += np.append(np.log(others / (max(counts.sum() - weights.mean(), 0) + 1)), 0)[column]
    return scores * weights
