"""Decide whether a fit's attributes come in degrees, and fit them so if they do."""

from typing import NamedTuple

import numpy as np

from dcm.data import QMatrix
from dcm.data.cell_values import loose
from dcm.degrees.calibration import calibrate
from dcm.degrees.chain import Sample
from dcm.degrees.rivals import BINARY, CONTINUOUS, Rivals, doubts_binary, raw_covariates
from dcm.degrees.skill_model import SkillModel
from dcm.degrees.standards import Standard
from dcm.engines.problem import Problem
from dcm.errors import InputError
from dcm.messages import listing, suggestion
from dcm.model.given_values import Values
from dcm.model.model import Model

Cuts = float | tuple[float, ...] | dict[str, float] | None


class Degrees(NamedTuple):
    """A fit keeps this record of its continuous skills, which holds nothing about any one person.

    `cuts` are the expected shares of right answers at which mastery begins, and `rates` are draws of each group's
    mastery rates. `at_random` counts the persons who more likely than not answered at random.
    """

    model: SkillModel
    cuts: np.ndarray  # (K,)
    rates: np.ndarray  # (D, G, K)
    at_random: int
    converged: bool

    def anchor_values(self) -> np.ndarray:
        """Return the posterior means of each item's five parameters, at which a later fit holds it as an anchor."""
        return np.asarray(self.model.items.mean(axis=0))


class Request(NamedTuple):
    """A request holds the user's checked options on whether skills are continuous, and on where their mastery begins.

    `latent` is "auto", "binary" or "continuous". `anchors` has the five parameters of each item that is held fixed, and
    NaN for the items that are estimated.
    """

    latent: str
    standard: Standard
    anchors: np.ndarray  # (items, 5)

    @staticmethod
    def of(model: Model, latent: str, cuts: Cuts, fixed: Values | None) -> "Request":
        q = model.q
        standard, anchors = Standard.open(q.attributes)._replace(cuts=_by_attribute(cuts, q)), anchor_curves(fixed, q)
        if fixed is not None:
            earlier = q.coding.for_each_attribute(
                {name: dict(fixed.thresholds).get(name, np.nan) for name in q.coding.attributes}
            )
            standard = standard._replace(thresholds=np.array([earlier.get(name, np.nan) for name in q.attributes]))
        obstacle = _obstacle(model, anchors)
        if cuts is not None and latent == BINARY:
            raise InputError("cuts say where mastery begins on a continuous skill, so they need latent='continuous'.")
        if obstacle and (latent == CONTINUOUS or cuts is not None):
            raise InputError(f"{'latent' if cuts is None else 'cuts'}: skills cannot come in degrees where {obstacle}.")
        if latent == "auto" and (obstacle or cuts is not None or not np.isnan(anchors).all()):
            latent = BINARY if obstacle else CONTINUOUS
        return Request(latent, standard, anchors)


def _obstacle(model: Model, anchors: np.ndarray) -> str:
    """Name a feature of the model that rules out continuous skills, or return "" if it has none."""
    constraints, coding = model.items.constraints, model.q.coding
    if coding.levels or coding.options:
        return "Q has levels or options"
    if model.prerequisites.any():
        return "a hierarchy rules out some profiles"
    if (constraints.fixed[: len(anchors)] & np.isnan(anchors[:, 0])).any():
        return "the fixed items were calibrated with binary attributes"
    return ""


def anchor_curves(fixed: Values | None, q: QMatrix) -> np.ndarray:
    """Return the five parameters under continuous skills that `fixed` gives each of Q's items, or else NaN."""
    anchors = np.full((q.once.n_items, 5), np.nan)
    for column, given in ({} if fixed is None else fixed.by_column(q, "fixed")).items():
        anchors[column] = given.degrees or np.nan
    return anchors


def _by_attribute(cuts: Cuts, q: QMatrix) -> np.ndarray:
    """Turn the user's `cuts` into an array with a cut for each attribute, which is NaN where none is given."""
    names = q.coding.attributes
    if cuts is None or isinstance(cuts, float):
        return np.full(q.n_attributes, np.nan if cuts is None else cuts)
    if isinstance(cuts, tuple):
        if len(cuts) != len(names):
            raise InputError(f"cuts: there are {len(cuts)} numbers for the attributes {listing(names)}.")
        cuts = dict(zip(names, cuts, strict=True))
    spelt = {loose(name): name for name in names} | {name: name for name in names}
    for name in cuts:
        if name not in spelt and loose(name) not in spelt:
            raise InputError(f"cuts: Q has no attribute {name!r}. {suggestion(name, names)}")
    given = q.coding.for_each_attribute({spelt.get(name) or spelt[loose(name)]: cut for name, cut in cuts.items()})
    return np.array([given.get(name, np.nan) for name in q.attributes])


def degrees_of(problem: Problem, request: Request, rivals: Rivals) -> Degrees | None:
    """Fit the model of continuous skills, or return None if the user or the answers favour binary attributes."""
    is_open, anchors = request.latent == "auto", request.anchors
    if request.latent == BINARY or (is_open and not doubts_binary(rivals.problem, rivals.points)):
        return None
    found = rivals.calibrated(request.standard, anchors)
    if is_open and rivals.prefers_binary():
        return None
    if rivals.problem is not problem:  # That fit saw only a subsample.
        sample = Sample.of(rivals.test, problem.responses, raw_covariates(problem.model, problem.responses), anchors)
        is_inherited = np.isnan(request.standard.cuts) & ~np.isnan(request.standard.thresholds)
        standard = request.standard._replace(cuts=np.where(is_inherited, np.nan, found.cuts))
        found = calibrate(sample, standard, problem.seed, problem.threads, start=found.model)
    return Degrees(found.model, found.cuts, found.rates, found.at_random, found.converged)
