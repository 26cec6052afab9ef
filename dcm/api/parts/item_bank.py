"""Turn a model into the `ItemBank` from which `dcm.assessment` plans forms and adaptive tests.

A sampler's estimates are means over the calibration's error already. A maximum of the likelihood is not: with few
persons it puts many probabilities at 0 or 1, and a test would seek out just those items. So each such probability p,
which rests on about n answers, is replaced by its posterior mean under a flat prior, (n p + 1) / (n + 2).
Likewise no class stays empty: the sample is joined by a few persons whose attributes are independent.

A model of several occasions plans for the population of its last one.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from dcm.api.parts.fit_parts import FitParts
from dcm.api.persons.common_population import common_population, has_background
from dcm.api.persons.skills import Skills, skills_of
from dcm.assessment.continuous_bank import continuous_bank
from dcm.assessment.forms.accuracy import form_accuracy
from dcm.assessment.item_bank import ItemBank
from dcm.assessment.populations import ProfilePopulation
from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import Log, held
from dcm.errors import InputError
from dcm.inference.classification import without_claims
from dcm.model.parameters import Parameters

_RAREST_CLASS = 1e-12
_PRIOR_PERSONS = 32
_FEW_CLASSES = 256  # A simulated population that shows no more than these has shown all that matter.


class LastOccasionScorer:
    """Calling it with answers gives the probabilities of mastery, as `score` does.

    Answers to the columns of only one occasion are taken for those of the last, and give only its attributes.
    """

    def __init__(self, parts: FitParts) -> None:
        self._parts = parts

    @cached_property
    def _skills(self) -> Skills:
        return skills_of(self._parts)

    def __call__(self, answers: Log) -> np.ndarray:
        q, earlier = self._parts.q, self._parts.q.n_items - answers.shape[1]
        shifted = replace(answers, items=answers.items + earlier, shape=(len(answers), q.n_items))
        mastery, _ = self._skills.score(Responses(held(shifted)), background=False, flags=False)
        return mastery[:, -(q.once if earlier else q).n_attributes :].copy()


def item_bank_of(parts: FitParts, all_occasions: bool = False) -> ItemBank:
    """Build the `ItemBank` from which tests are planned: the model's items, and its population of persons.

    The items' values are averaged over their estimation error. A model of several occasions gives only its last one,
    unless `all_occasions` is true.
    """
    q = parts.q if all_occasions else parts.q.once
    attributes = np.arange(parts.q.n_attributes)[-q.n_attributes :]
    is_estimated = np.logical_or.reduceat(parts.facts.estimable[: q.offsets[-1]], q.offsets[:-1])
    is_calibrated = is_estimated[q.coding.chains.starts]
    if (degrees := parts.estimates.degrees) is not None:
        return continuous_bank(q, degrees.model, attributes, is_calibrated, LastOccasionScorer(parts))
    population = _population(parts, attributes)
    if _is_a_maximum(parts):
        parts = _with_posterior_means(parts, q, population)
    steps = np.tile([0.0, 1.0], (int(np.count_nonzero(q.entries)), 1))
    return ItemBank(q, parts.eta[: q.offsets[-1]], steps, is_calibrated, population, LastOccasionScorer(parts))


def _is_a_maximum(parts: FitParts) -> bool:
    """Tell whether the values were estimated from persons, without draws that would carry their errors."""
    return parts.solution.draws is None and parts.facts.n_persons > 0


def _population(parts: FitParts, attributes: np.ndarray) -> ProfilePopulation:
    """Give the distribution of profiles on these `attributes`, in all groups of persons together.

    The groups are pooled because a planned test scores persons by their answers alone.
    """
    estimates, sizes = parts.estimates, parts.facts.group_sizes
    population = (
        common_population(estimates, sizes / sizes.sum()) if has_background(parts.model) else estimates
    ).population
    profiles, shares = population.groups[0]
    if len(attributes) < profiles.shape[1]:
        profiles, row_of = np.unique(profiles[:, attributes], axis=0, return_inverse=True)
        shares = np.bincount(row_of.ravel(), shares)
    if population.listed and _is_a_maximum(parts):
        rates = shares @ profiles
        unrelated = np.prod(
            [np.where(own, rate, 1 - rate) for own, rate in zip(profiles.T, rates, strict=True)], axis=0
        )
        shares = parts.facts.n_persons * shares + min(len(shares), _PRIOR_PERSONS) * unrelated / unrelated.sum()
    is_possible = shares > _RAREST_CLASS
    is_complete = population.listed or len(shares) <= _FEW_CLASSES
    return ProfilePopulation(profiles[is_possible], shares[is_possible] / shares[is_possible].sum(), is_complete)


def _with_posterior_means(parts: FitParts, q: QMatrix, population: ProfilePopulation) -> FitParts:
    """Move each estimated probability toward one half, the further the fewer answers it rests on."""
    items = parts.model.items
    persons = population.points(np.random.default_rng(35))
    shares = np.zeros(len(parts.eta))
    for first in range(0, len(persons.shares), 1024):
        groups = q.groups_of(persons.mastery[first : first + 1024])
        reached = q.coding.chains.reach(parts.eta[groups]) * persons.shares[first : first + 1024, None]
        shares += np.bincount(groups.ravel(), reached.ravel(), len(shares))
    # Latent groups that share one probability, as under DINA, pool their answers.
    answers = parts.facts.n_persons * np.bincount(items.cell_of, shares)[items.cell_of]
    eta = np.where(items.constraints.fixed[items.item_of], parts.eta, (answers * parts.eta + 1) / (answers + 2))
    eta = np.resize(eta[: q.offsets[-1]], len(eta))
    solution = replace(parts.solution, parameters=Parameters(eta, parts.parameters.attributes))
    return FitParts(replace(parts.estimates, solution=solution), parts.facts)


def accuracy_without_persons(parts: FitParts, method: str | None, by: str, background: bool) -> pd.DataFrame:
    """Give the table of classification accuracy for a model that holds no persons, by simulating some.

    They answer all of its items, as the table's notes say. The other arguments are those of `FittedModel.accuracy`.
    """
    if background and has_background(parts.model):
        raise InputError("background: this model holds no persons, so its accuracy is that of the answers alone.")
    bank = item_bank_of(parts, all_occasions=True)
    table = form_accuracy(bank, np.flatnonzero(bank.is_calibrated).tolist(), method, by)
    table = without_claims(table, parts.q.attributes, parts.facts.determined.sum(axis=0) == 0)
    return table.assign(note=table["note"].replace("", "for persons who answer all items"))
