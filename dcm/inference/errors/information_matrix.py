"""This module inverts an information matrix to get the covariance of the item and attribute parameters.

With s a person's score and w their weight, the information A is one of these:

    outer product    Σ w s sᵀ
    observed         minus the Hessian of the log-likelihood
    expected         the outer product over answers simulated from the model

The covariance is A⁻¹. With weights it is always the sandwich A⁻¹ (Σ w² s sᵀ) A⁻¹, and under a survey design the
design's covariance of Σ w s stands in the middle. A prior adds its own information to both parts.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dcm.arguments import choice
from dcm.engines.posterior.interface import Posterior, ProfileFunction
from dcm.engines.survey_design import SamplingDesign
from dcm.inference.checks.chi_squared import inverse_root, principal_axes
from dcm.inference.errors.person_scores import AFFORDABLE, GradientSums, ScoreSums, sum_gradients, sum_scores

KINDS = ("auto", "observed", "outer_product", "sandwich", "expected")
_NO_INFORMATION = 1e-4  # This much information on a probability means a standard error of 100.
_STEADY = 0.15  # The observed information is the default only if it keeps this share of the outer product.
_SINGULAR = 1e-4  # Below this share, the observed information counts as not positive definite.
_UNINFORMED = 0.29  # This is the standard deviation of a rate of which nothing is known.


@dataclass(frozen=True)
class Covariance:
    """This holds the sampling covariance of a fit's estimates, in the form of matrix roots.

    The covariance of the items' distinct success probabilities, which are called cells, is `root @ root.T`.
    """

    root: np.ndarray  # (cells, columns)
    estimable: np.ndarray  # (cells,)
    rate_root: np.ndarray  # This is a (groups, K, columns) root for the mastery rates, with NaN if not estimable.
    # This gives a root for a group's means of any function of a profile.
    root_of: Callable[[int, ProfileFunction], np.ndarray]
    attribute_se: np.ndarray  # These are the (groups, parameters) errors of the attribute distributions, or NaN.
    step: np.ndarray  # This is each cell's Newton step toward the estimates without bounds and monotonicity.
    cell_sizes: np.ndarray  # These are the expected numbers of answers behind each cell.
    kind: str
    design_effect: float  # This is the mean factor by which the weights and the design inflate variances.
    design: SamplingDesign | None = None
    without_design: "Covariance | None" = None  # The same persons would give this if sampled one by one.

    @property
    def dof(self) -> float:
        """These are the degrees of freedom of the items' variances, which are infinite without a survey design."""
        return self.design.dof if self.design else np.inf


def covariance(fitted: Posterior, kind: str = "auto", empty_classes: str = "held") -> Covariance:
    """Return the sampling covariance of the estimates, by inverting the `kind` of information matrix that is named.

    `auto` takes the observed information where that is affordable and far from singular, and otherwise the expected.
    """
    features = fitted.features(choice("empty_classes", empty_classes, ("held", "free")) == "held")
    if kind == "expected" or (kind == "auto" and fitted.observed_information_cost(features) >= AFFORDABLE):
        return _expected(fitted, features, sum_gradients(fitted, features))
    own = sum_scores(fitted, features)
    inversion = _Inversion(fitted, features, own)
    if kind == "outer_product":
        return inversion.covariance(own, kind)
    if inversion.switch_to(_observed(fitted, features, own), insist=kind != "auto"):
        return inversion.covariance(own, "sandwich" if fitted.is_weighted or kind == "sandwich" else "observed")
    del inversion
    return _expected(fitted, features, own)


def _expected(fitted: Posterior, features: list[Any], own: GradientSums) -> Covariance:
    return _Inversion(fitted, features, sum_scores(fitted, features, simulated=True)).covariance(own, "expected")


def one_step(fitted: Posterior) -> Covariance:
    """Return the covariance from the expected information, at parameters that need not maximise the likelihood.

    Its `step` is one Newton step from there toward the maximum, which ignores any prior.
    """
    features = fitted.features(hold_empty=True)
    own = sum_gradients(fitted, features)
    inversion = _Inversion(fitted, features, sum_scores(fitted, features, simulated=True), with_priors=False)
    step = inversion.axes[: inversion.shared] @ (own.gradient @ inversion.axes)
    return replace(inversion.covariance(own, "expected"), step=fitted.cells.from_parameters(step))


def _observed(fitted: Posterior, features: list[Any], sums: ScoreSums) -> np.ndarray:
    """Return the observed information, with the curvature that a link gives to an additive item's probabilities."""
    cells, shared = fitted.cells, fitted.cells.n_parameters
    information = fitted.observed_information(features, sums.places, sums.outer)
    if cells.bend.any():
        information[:shared, :shared] -= _by_parameters(fitted, cells.bend * sums.by_cells)
    return information


def _by_parameters(fitted: Posterior, by_cell: np.ndarray) -> np.ndarray:
    """Turn the information on each distinct success probability into an information matrix of the item parameters."""
    return fitted.cells.to_parameters(fitted.cells.to_parameters(np.diag(by_cell)).T)


def _item_prior(fitted: Posterior, counted: bool) -> tuple[Any, Any]:
    """Return the gradient and the information of the items' Beta prior, or zeros if it is not `counted`."""
    items, eta = fitted.model.items, fitted.cells.eta
    if not (items.prior and counted):
        return 0.0, 0.0
    right, wrong = items.pseudo_counts[:, items.counted]
    gradient = fitted.cells.to_parameters(right / eta - wrong / (1 - eta))
    return gradient, _by_parameters(fitted, right / eta**2 + wrong / (1 - eta) ** 2)


def _is_estimable(loadings: np.ndarray) -> np.ndarray:
    """Say which values the data determine, as those whose row of `loadings` is nearly 0.

    A row holds the value's slopes along the directions of the parameters about which the data say nothing.
    """
    return np.asarray(np.abs(loadings).max(axis=1, initial=0) < 1e-4)


def _root_of_means(
    fitted: Posterior, parts: list[tuple[Any, np.ndarray, np.ndarray]], group: int, function: ProfileFunction
) -> np.ndarray:
    """Return a root of the covariance of a group's means of some `function` of the profile, by the delta method.

    For each group, `parts` holds the parameters of its distribution, a root of their covariance, and the directions
    about which the data say nothing. A mean that depends on those directions gets NaN.
    """
    features, root, flat = parts[group]
    slopes = fitted.rate_slopes(group, features, function)
    return np.where(_is_estimable(slopes @ flat)[:, None], slopes @ root, np.nan)


class _Inversion:
    """This class inverts an information matrix that may be singular, and builds the estimates' covariance from it.

    `axes @ axes.T` is the inverse, apart from the `flat` directions, about which the data say nothing.
    """

    def __init__(self, fitted: Posterior, features: list[Any], sums: ScoreSums, with_priors: bool = True) -> None:
        self.fitted, self.features, self.sums, self.shared = fitted, features, sums, fitted.cells.n_parameters
        self.prior_gradient, self._item_prior = _item_prior(fitted, with_priors)
        self._precisions = [own.precision * with_priors for own in features]
        self._rate_slopes: list[np.ndarray] = []
        outer = self._with_prior(sums.outer)
        variances = outer.diagonal().copy()
        variances[: self.shared][variances[: self.shared] < _NO_INFORMATION] = 0
        self.axes, self.flat = principal_axes(outer, variances)
        # Where all who may be in a latent group gave one answer, its score repeats that of its classes, though both are
        # known.
        unanimous = sums.by_cells * np.sign(fitted.cells.eta - 0.5) > 0.99 * sums.cell_sizes
        unanimous &= np.minimum(fitted.cells.eta, 1 - fitted.cells.eta) < 0.005
        if self.flat.size and unanimous.any():
            self._item_prior += _by_parameters(fitted, sums.cell_sizes * unanimous)
            self.axes, self.flat = principal_axes(self._with_prior(sums.outer), variances)

    def _with_prior(self, information: np.ndarray) -> np.ndarray:
        result = np.diag(np.concatenate([np.zeros(self.shared), *self._precisions]))
        result[: self.shared, : self.shared] = self._item_prior
        result += information
        return result

    def switch_to(self, information: np.ndarray, insist: bool) -> bool:
        """Try to use another information matrix in place of the present one, and say whether it was taken.

        It is refused if it is far smaller in some direction, unless we `insist`. Beyond a bound or a constraint the
        likelihood may still rise, and need not curve down. Such directions then keep the present information.
        """
        relative = self.axes.T @ self._with_prior(information) @ self.axes
        turned = inverse_root(relative, _SINGULAR if insist else _STEADY)
        if turned is None and insist:
            shares, directions = np.linalg.eigh(relative)
            turned = directions / np.sqrt(np.where(shares < _STEADY, 1, shares))
        if turned is not None:
            self.axes = self.axes @ turned
        return turned is not None

    def covariance(self, own: GradientSums, kind: str) -> Covariance:
        """Return the estimates' covariance, as a sandwich where weights, a survey design or `kind` call for one.

        `own` sums the real persons' log-likelihood gradients, even where the information comes from simulated persons.
        """
        self._rate_slopes = [self.fitted.rate_slopes(group, features) for group, features in enumerate(self.features)]
        if (design := self.fitted.design) is None:
            is_sandwich = self.fitted.is_weighted or kind == "sandwich"
            return self._covariance(own, kind, self.sums.spread if is_sandwich else None)
        assert isinstance(own, ScoreSums)
        deviations = own.deviations
        found = self._covariance(own, design.kind, deviations.T @ deviations)
        return replace(found, design=design, without_design=self._covariance(own, kind, own.spread))

    def _covariance(self, own: GradientSums, kind: str, middle: np.ndarray | None) -> Covariance:
        """Return the inverse of the information, or the sandwich around `middle`."""
        fitted, shared, root, design_effect = self.fitted, self.shared, self.axes, 1.0
        step = root[:shared] @ ((own.gradient[:shared] + self.prior_gradient) @ root[:shared])
        if middle is not None:
            inflations, directions = np.linalg.eigh(root.T @ self._with_prior(middle) @ root)
            root, design_effect = root @ (directions * np.sqrt(np.maximum(inflations, 0))), float(inflations.mean())
        parts = [(own_features, root[at], self.flat[at]) for own_features, at in self._groups()]
        rate_roots = []
        attribute_se = np.full((len(parts), fitted.model.structure.size), np.nan)
        for group, ((features, own_root, flat), slopes) in enumerate(zip(parts, self._rate_slopes, strict=True)):
            rate_root = slopes @ own_root
            # A direction that is all but flat determines no more than a flat one. Few persons are another matter.
            widest = max(_UNINFORMED, 1 / np.sqrt(max(len(fitted.members[group]), 1)))
            determined = _is_estimable(slopes @ flat) & (np.linalg.norm(rate_root, axis=1) < widest)
            rate_roots.append(np.where(determined[:, None], rate_root, np.nan))
            errors = np.linalg.norm(features.slopes @ own_root, axis=1)
            attribute_se[group, features.reported] = np.where(_is_estimable(features.slopes @ flat), errors, np.nan)
        by_cells = fitted.cells.from_parameters
        return Covariance(
            by_cells(root[:shared]),
            _is_estimable(by_cells(self.flat[:shared])),
            np.array(rate_roots),
            partial(_root_of_means, fitted, parts),
            attribute_se,
            by_cells(step),
            own.cell_sizes,
            kind,
            design_effect,
        )

    def _groups(self) -> list[tuple[Any, slice]]:
        """Return for each group the parameters of its attribute distribution, and their slice among all parameters."""
        return [(features, self.sums.places.own(group)) for group, features in enumerate(self.features)]
