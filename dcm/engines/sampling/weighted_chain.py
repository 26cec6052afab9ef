"""Sample a posterior in which each person's likelihood L_n is raised to the person's weight w_n.

    target(θ) ∝ p(θ) Π_n L_n(θ)^w_n

Weighted counts of one drawn profile for each person miss that target, since they add w² times a draw's variance in
place of w times. Drawing a profile for each of round(w) copies of a person mends most of this, and all of it where the
weights are whole. Metropolis steps mend the rest. The joint density p(θ) Π L_n^w_n p(α_n | y_n, θ) has the target as
its margin. Given the profiles α, it is the density that weighted counts draw from, times

    Π_n p(α_n | y_n, θ)^(1 − w_n)

So draws from weighted counts serve as proposals, and are accepted by the ratio of that product, block by block.
"""

from dataclasses import replace

import numpy as np

from dcm.data import MISSING, Responses
from dcm.engines.counted_persons import members_by_group, weights_of
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.problem import Problem
from dcm.engines.runner import Tick
from dcm.engines.sampling.profile_chain import ProfileChain
from dcm.model.parameters import Parameters

_BLOCK_VARIANCE = 3.0  # parameters in a block × the mean of (1 − w)², at which about half of the proposals pass


def in_copies(responses: Responses) -> Responses:
    """Repeat each person as often as the weight rounds to, and at least once. The copies share the person's weight."""
    weights = weights_of(responses)
    copies = np.maximum(np.rint(weights), 1).astype(np.int64)
    rows = np.repeat(np.arange(len(copies)), copies)
    return replace(responses.take(rows), weights=(weights / copies)[rows])


class CorrectedChain(ProfileChain):
    """This chain samples exactly the posterior in which each person's likelihood is raised to their weight.

    It takes ordinary draws as Metropolis proposals. Blocks of items, and each group's attribute distribution, are
    accepted or refused separately, and each such decision costs a sum over all classes.
    """

    replaces_draw = True

    def __init__(self, problem: Problem, number: int, tick: Tick) -> None:
        super().__init__(problem, number, tick)
        self.sampler.items.make_reversible()
        model, responses = self.model, problem.responses
        self._rng, self._members = problem.rng(8, number), members_by_group(responses)
        self._powers = 1 - weights_of(responses)
        self._margins = Likelihood(model.q, replace(responses, weights=self._powers))
        self._counts = np.empty(self._margins.n_counts)
        self._answer_places = np.asarray(responses.answers, np.int64) * len(model.items.item_of)
        self._answer_powers = np.repeat(self._powers, model.q.n_items)
        constraints = model.items.constraints
        load = np.cumsum(model.items.sizes * constraints.free) * np.mean(self._powers**2)
        block_of = (load // _BLOCK_VARIANCE)[constraints.leader]
        self._blocks = [block_of == block for block in np.unique(block_of[constraints.free])]

    def _log_margins(self, eta: np.ndarray, pi: np.ndarray) -> float:
        """Return Σ_n (1 − w_n) log L_n at these parameters, where person n has the weight w_n and likelihood L_n."""
        return self._margins.count(eta, pi.ravel(), self._counts)

    def _accepts(self, log_ratio: float) -> bool:
        return -self._rng.standard_exponential() < log_ratio

    def _item_gains(self, profiles: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Return each success probability's part in the log Metropolis ratio for moving from `old` to `new`.

        That is its change of Σ_n (1 − w_n) log p(y_n | α_n), for the persons' weights w, answers y and `profiles` α.
        """
        places = (self.model.q.groups_of(profiles) + self._answer_places).ravel()
        wrong, right, _ = np.bincount(places, self._answer_powers, (MISSING + 1) * len(old)).reshape(-1, len(old))
        return right * np.log(new / old) + wrong * np.log((1 - new) / (1 - old))

    def draw(self, at: Parameters, out: Parameters) -> None:
        sampler, structure, item_of = self.sampler, self.model.structure, self.model.items.item_of
        earlier = [part.copy() for part in sampler.items.memory()]
        super().draw(at, out)
        profiles, traits = sampler.profiles(), sampler.traits()
        eta, pi, gains = at.eta, self.model.class_probabilities(at), self._item_gains(profiles, at.eta, out.eta)
        margins, refused = self._log_margins(eta, pi), np.zeros(self.model.q.n_items, dtype=bool)
        for block in self._blocks:
            tried = np.where(block[item_of], out.eta, eta)
            new_margins = self._log_margins(tried, pi)
            if self._accepts(gains @ block[item_of] - new_margins + margins):
                eta, margins = tried, new_margins
            else:
                refused |= block
        out.eta[:] = eta
        sampler.items.undo(refused, earlier)
        for g, (own, old, new) in enumerate(zip(self._members, at.attributes, out.attributes, strict=True)):
            before, after = (structure.log_probabilities(p, profiles[own], traits[own]) for p in (old, new))
            tried = pi.copy()
            tried[g] = structure.class_probabilities(new)
            new_margins = self._log_margins(eta, tried)
            if self._accepts(self._powers[own] @ (after - before) - new_margins + margins):
                pi, margins = tried, new_margins
            else:
                new[:] = old
