"""The information matrix of all parameters, the items' and each group's attribute distribution's.

With s a person's score (scores.py):

- outer product: Σ w s sᵀ.
- observed: minus the Hessian. By Louis's (1982) identity it is the outer product less the posterior means of products
  of known-profile scores. The likelihood is linear in each item's probabilities, so only different items' count.
- expected: the outer product over answers simulated from the model.

With weights, a covariance is always the sandwich A⁻¹ (Σ w² s sᵀ) A⁻¹, where A is the chosen information.
Under a survey design, its covariance of Σ w s stands in the middle.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcm import kernels
from dcm.arguments import choice
from dcm.engines.posterior.drawn import Drawn
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.posterior.interface import Posterior, Statistic
from dcm.engines.survey_design import SamplingDesign
from dcm.inference.checks.chi_squared import inverse_root, principal_axes
from dcm.inference.errors.person_scores import AFFORDABLE, Scores, sum_scores

KINDS = ("auto", "observed", "outer_product", "sandwich", "expected")
_NO_INFORMATION = 1e-4  # on a probability: a standard error of 100
_STEADY = 0.15  # the least share of the outer product that the observed information must keep to be the default
_SINGULAR = 1e-4  # the same share, below which it counts as not positive definite
_UNINFORMED = 0.29  # the standard deviation of a rate of which nothing is known


def _is_affordable(fitted: Posterior, features: list[Any]) -> bool:
    if isinstance(fitted, Drawn):
        size = fitted.cells.n_parameters + features[0].size
        return fitted.n_persons * fitted.louis_draws * size**2 < 3 * AFFORDABLE
    return fitted.n_persons * len(fitted.population(0).rows) * fitted.q.n_items**2 < AFFORDABLE


def _observed(fitted: Posterior, features: list[Any], scores: Scores) -> np.ndarray:
    cells, shared = fitted.cells, fitted.cells.n_parameters
    if isinstance(fitted, Enumerated):
        information = _summed_observed(fitted, features, scores)
    else:
        assert isinstance(fitted, Drawn)

        def by_parameters(matrix: np.ndarray) -> np.ndarray:
            return np.vstack([cells.to_parameters(matrix[: len(cells.eta)]), matrix[len(cells.eta) :]]).T

        information = np.zeros_like(scores.outer)
        for group, own in fitted.observed_information(features):
            scores.places.add(information, group, by_parameters(by_parameters(own)))
    if cells.bend.any():
        bending = np.diag(cells.bend * scores.by_cells)
        information[:shared, :shared] -= cells.to_parameters(cells.to_parameters(bending).T)
    return information


def _summed_observed(fitted: Enumerated, features: list[Any], scores: Scores) -> np.ndarray:
    cells, shared = fitted.cells, fitted.cells.n_parameters
    products = np.zeros((len(cells.eta),) * 2)
    for persons, posterior in fitted.posteriors():
        roots = np.zeros((len(persons), -(-len(posterior) // 8) * 8))
        np.sqrt(posterior.T * fitted.weights[persons, None], out=roots[:, : len(posterior)])
        kernels.numeric.information_sums.add_score_products(
            fitted.responses.answers[persons], roots, fitted.cells_of_classes, cells.eta, products
        )
    products += products.T

    information, success = scores.outer.copy(), cells.eta[fitted.cells_of_classes]
    for group, (counts, feature, shares) in enumerate(zip(fitted.class_counts, features, fitted.shares, strict=True)):
        f, own = feature.values, scores.places.own(group)
        members, (right, total) = counts[:, 0], np.hsplit(counts[:, 1:], 2)
        by_class = fitted.membership * ((right - total * success) / (success * (1 - success))).T[cells.item]
        mean = f.T @ shares
        cross = cells.to_parameters(by_class @ f - np.outer(by_class.sum(axis=1), mean))
        # Exact for exponential families; for other distributions it leaves out a term whose mean is 0.
        excess = members - members.sum() * shares
        shift = np.outer(f.T @ excess, mean)
        information[:shared, own] -= cross
        information[own, :shared] -= cross.T
        information[own, own] -= (f.T * excess) @ f - shift - shift.T
    information[:shared, :shared] -= cells.to_parameters(cells.to_parameters(products).T)
    return information


@dataclass(frozen=True)
class Covariance:
    """The sampling covariance of the cells' probabilities is `root @ root.T`."""

    root: np.ndarray
    estimable: np.ndarray  # (cells,)
    rate_root: np.ndarray  # (G, K, columns of root): the same for mastery rates; NaN where one is not estimable
    attribute_se: np.ndarray  # (G, the distribution's parameters); NaN where there is none
    step: np.ndarray  # (cells,) one Newton step toward the estimates without bounds and monotonicity
    cell_sizes: np.ndarray
    kind: str
    design_effect: float  # the mean factor by which weights inflate variances
    design: SamplingDesign | None = None
    root_of: Callable[[int, Statistic], np.ndarray] | None = None  # as `rate_root`, for the means of others in a group

    @property
    def dof(self) -> float:
        return self.design.dof if self.design else np.inf

    @property
    def group_dof(self) -> float:
        """The least of the groups that have errors."""
        return (
            self.design.group_dof.min(where=self.design.group_dof > 0, initial=self.design.dof)
            if self.design
            else np.inf
        )


def covariance(fitted: Posterior, kind: str = "auto", empty_classes: str = "held") -> Covariance:
    """`auto` is the observed information where that is affordable and far from singular, and else the expected."""
    features = fitted.features(choice("empty_classes", empty_classes, ("held", "free")) == "held")
    own = sum_scores(fitted, features)
    if kind == "outer_product":
        return _Inversion(fitted, features, own).covariance(own, kind)
    if kind != "expected" and (kind != "auto" or _is_affordable(fitted, features)):
        inversion = _Inversion(fitted, features, own)
        if inversion.turn_to(_observed(fitted, features, own), insist=kind != "auto"):
            return inversion.covariance(own, "sandwich" if fitted.is_weighted or kind == "sandwich" else "observed")
        del inversion
    return _Inversion(fitted, features, sum_scores(fitted, features, simulated=True)).covariance(own, "expected")


def one_step(fitted: Posterior) -> Covariance:
    """For a point that need not be a maximum: the expected information and a step by all scores, without any prior."""
    features = fitted.features(hold_empty=True)
    own = sum_scores(fitted, features)
    inversion = _Inversion(fitted, features, sum_scores(fitted, features, simulated=True), with_priors=False)
    step = inversion.axes[: inversion.shared] @ (own.gradient @ inversion.axes)
    return replace(inversion.covariance(own, "expected"), step=fitted.cells.from_parameters(step))


class _Inversion:
    """`axes @ axes.T` inverts the information, but for the `flat` directions, about which the data say nothing."""

    def __init__(self, fitted: Posterior, features: list[Any], scores: Scores, with_priors: bool = True) -> None:
        self.fitted, self.features, self.scores, self.shared = fitted, features, scores, fitted.cells.n_parameters
        self.prior_gradient, self._item_prior = _item_prior(fitted, with_priors)
        self._precisions = [own.precision * with_priors for own in features]
        outer = self._with_prior(scores.outer)
        variances = outer.diagonal().copy()
        variances[: self.shared][variances[: self.shared] < _NO_INFORMATION] = 0
        self.axes, self.flat = principal_axes(outer, variances)
        # Where all who may be in a cell gave one answer, its score repeats that of its classes, though both are known.
        unanimous = scores.by_cells * np.sign(fitted.cells.eta - 0.5) > 0.99 * scores.cell_sizes
        unanimous &= np.minimum(fitted.cells.eta, 1 - fitted.cells.eta) < 0.005
        if self.flat.size and unanimous.any():
            by_parameters = fitted.cells.to_parameters
            self._item_prior += by_parameters(by_parameters(np.diag(scores.cell_sizes * unanimous)).T)
            self.axes, self.flat = principal_axes(self._with_prior(scores.outer), variances)

    def _with_prior(self, information: np.ndarray) -> np.ndarray:
        result = np.diag(np.concatenate([np.zeros(self.shared), *self._precisions]))
        result[: self.shared, : self.shared] = self._item_prior
        result += information
        return result

    def turn_to(self, information: np.ndarray, insist: bool) -> bool:
        """Invert another information matrix, if it is steady beside the present one, or if we `insist`.

        Beyond a bound or a constraint the likelihood may still rise, and need not curve down. Such directions keep
        the present information.
        """
        relative = self.axes.T @ self._with_prior(information) @ self.axes
        turned = inverse_root(relative, _SINGULAR if insist else _STEADY)
        if turned is None and insist:
            shares, directions = np.linalg.eigh(relative)
            turned = directions / np.sqrt(np.where(shares < _STEADY, 1, shares))
        if turned is not None:
            self.axes = self.axes @ turned
        return turned is not None

    def covariance(self, own: Scores, kind: str) -> Covariance:
        fitted, shared, root, design_effect = self.fitted, self.shared, self.axes, 1.0
        step = root[:shared] @ ((own.gradient[:shared] + self.prior_gradient) @ root[:shared])
        if (design := fitted.design) or fitted.is_weighted or kind == "sandwich":
            spread = (deviations := own.deviations).T @ deviations if design else self.scores.spread
            inflations, turned = np.linalg.eigh(root.T @ self._with_prior(spread) @ root)
            root, design_effect = root @ (turned * np.sqrt(np.maximum(inflations, 0))), float(inflations.mean())

        def is_estimable(loadings: np.ndarray) -> np.ndarray:
            return np.abs(loadings).max(axis=1, initial=0) < 1e-4

        flat, all_features, places = self.flat, self.features, own.places
        if design is not None:  # a group within one cluster has no variance between clusters
            kind, root = design.kind, root.copy()
            for group in np.flatnonzero(design.group_dof == 0).tolist():
                root[places.own(group)] = np.nan

        def root_of(group: int, statistic: Statistic) -> np.ndarray:
            slopes, at = fitted.rate_slopes(group, all_features[group], statistic), places.own(group)
            return np.where(is_estimable(slopes @ flat[at])[:, None], slopes @ root[at], np.nan)

        rate_roots = []
        attribute_se = np.full((len(self.features), fitted.model.structure.size), np.nan)
        for group, features in enumerate(self.features):
            slopes, at = fitted.rate_slopes(group, features), own.places.own(group)
            rate_root = slopes @ root[at]
            # A direction that is all but flat determines no more than a flat one. Few persons are another matter.
            widest = max(_UNINFORMED, 1 / np.sqrt(len(fitted.members[group])))
            determined = is_estimable(slopes @ self.flat[at]) & (np.linalg.norm(rate_root, axis=1) < widest)
            rate_roots.append(np.where(determined[:, None], rate_root, np.nan))
            known, slopes = features.reported, features.slopes
            errors = np.linalg.norm(slopes @ root[at], axis=1)
            attribute_se[group, known] = np.where(is_estimable(slopes @ self.flat[at]), errors, np.nan)
        moved = fitted.cells.from_parameters
        return Covariance(
            moved(root[:shared]),
            is_estimable(moved(self.flat[:shared])),
            np.array(rate_roots),
            attribute_se,
            moved(step),
            own.cell_sizes,
            kind,
            design_effect,
            design,
            root_of,
        )


def _item_prior(fitted: Posterior, counted: bool) -> tuple[Any, Any]:
    """The gradient and the information of the items' Beta prior, by their parameters."""
    items, cells = fitted.model.items, fitted.cells
    if not (items.prior and counted):
        return 0.0, 0.0
    right, wrong = items.pseudo_counts[:, items.counted]
    curvature = np.diag(right / cells.eta**2 + wrong / (1 - cells.eta) ** 2)
    gradient = cells.to_parameters(right / cells.eta - wrong / (1 - cells.eta))
    return gradient, cells.to_parameters(cells.to_parameters(curvature).T)
