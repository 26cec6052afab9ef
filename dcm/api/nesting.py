"""Whether one fit's model is a special case of another's, so that a likelihood ratio can compare them."""

import numpy as np

from dcm.api.parts.sample import FittedSample
from dcm.data import all_profiles, permitted
from dcm.engines.counted_persons import groups_of


def item_places(a: FittedSample, b: FittedSample) -> list[int]:
    """Return the place of each of a's items among b's: by name if both have the same names, and else in order."""
    ours, theirs = a.model.q.items, b.model.q.items
    return [theirs.index(item) for item in ours] if set(ours) == set(theirs) else list(range(len(ours)))


def is_nested(small: FittedSample, large: FittedSample) -> bool:
    """Say whether the larger model has more parameters, and can give every distribution that the smaller one can."""
    inner, outer = small.model, large.model
    if inner.n_parameters >= outer.n_parameters or small.model.q.attributes != large.model.q.attributes:
        return False
    return bool(
        (inner.items.monotone or not outer.items.monotone)
        and outer.structure.contains(inner.structure)
        and _keeps_constraints(small, large)
        and inner.items.bound >= outer.items.bound
        and _splits_groups(small, large)
        and all(_item_is_nested(small, j, large, i) for j, i in enumerate(item_places(small, large)))
    )


def _keeps_constraints(small: FittedSample, large: FittedSample) -> bool:
    """Say whether all that the larger model fixes or ties is fixed or tied in the smaller one too."""
    inner, outer, places = small.model.items.constraints, large.model.items.constraints, item_places(small, large)

    def values(fit: FittedSample, j: int) -> list[float]:
        return _probabilities(fit, j).tolist()

    return all(
        (not outer.fixed[i] or (inner.fixed[j] and values(small, j) == values(large, i)))
        and inner.leader[j] == inner.leader[places.index(outer.leader[i])]
        for j, i in enumerate(places)
    )


def _splits_groups(small: FittedSample, large: FittedSample) -> bool:
    """Say whether each group of the larger fit lies within one of the smaller's."""
    pairs = groups_of(large.problem.responses) * small.model.n_groups + groups_of(small.problem.responses)
    return len(np.unique(pairs)) == large.model.n_groups


def _item_is_nested(small: FittedSample, j: int, large: FittedSample, i: int) -> bool:
    """Say whether the larger fit's item i can take all the probabilities that the smaller fit's item j can."""
    if (small.model.q.entries[j] > large.model.q.entries[i]).any():
        return False
    inner, outer, needed = small.model.items, large.model.items, large.model.q.required[i]
    if inner.constraints.fixed[j] and not outer.constraints.fixed[i] and outer.monotone and _falls(small, j):
        return False
    if outer.designs[i].shape[0] == outer.designs[i].shape[1]:
        return True
    if j in inner.additive and inner.models[j].link != outer.models[i].link:
        return False
    groups = all_profiles(len(needed))
    groups = groups[permitted(groups, small.model.prerequisites[np.ix_(needed, needed)])].astype(int)
    own = inner.models[j].design(groups[:, np.isin(needed, small.model.q.required[j])])
    wider = outer.models[i].design(groups)
    return bool(np.linalg.matrix_rank(np.hstack([own, wider])) == np.linalg.matrix_rank(wider))


def _falls(fit: FittedSample, j: int) -> bool:
    """Say whether mastering one more attribute ever lowers the chance of success on item j, as fixed values may."""
    eta = _probabilities(fit, j)
    groups = np.arange(len(eta))
    return any((eta[groups | 1 << bit] < eta - 1e-9).any() for bit in range(len(fit.model.q.required[j])))


def _probabilities(fit: FittedSample, item: int) -> np.ndarray:
    return fit.solution.parameters.eta[slice(*fit.model.q.offsets[item : item + 2])]
