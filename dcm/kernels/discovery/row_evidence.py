"""Weigh how well a row of Q explains an item's answers given the profiles, with its probabilities integrated out.

An item is of one of several kinds. A latent group that has a share s of the row's attributes succeeds with

    η = guess + (top − guess) · height(s) + Σ_k lead_k (α_k − s) + residual

where the kind sets the height, and the spreads of the leads and residuals. These and both ends have normal priors.
Each group's binomial likelihood is taken as normal around its share of right answers, so that the integral is exact.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import inlined_step, step
from dcm.kernels.numeric.cholesky import factorise, solve_lower, solve_upper
from dcm.kernels.numeric.keyed_random import normal, uniform

DINA, DINO, EVEN, UNEVEN, CONVEX, LOOSE = range(6)
N_KINDS = 6
LEAD_SD = np.array([0.0, 0.0, 0.0, 0.2, 0.14, 0.0])
RESIDUAL_SD = np.array([0.0, 0.0, 0.02, 0.03, 0.06, 0.15])
GUESS_MEAN, TOP_MEAN, END_SD = 0.25, 0.75, 0.2
_BOUND = 0.005
WRONG, RIGHT, _SHARE, _PRECISION = range(4)
_EVIDENCE, _GUESS, _TOP, _GG, _GT, _TT = range(6)
_MASTERED = np.array([group.bit_count() for group in range(1 << 12)], dtype=np.uint8)


class Item(NamedTuple):
    """The work space for computing the marginal likelihood of one item's answers under a row of Q.

    The caller puts each latent group's counts of wrong and right answers into the rows WRONG and RIGHT of `cells`.
    """

    cells: np.ndarray  # (4, latent groups)
    kinds: np.ndarray  # (kinds, 6) the log evidence, and the ends' posterior means and precision
    factor: np.ndarray  # (12, 12) of the leads' precision
    leads: np.ndarray  # (3, 12) their whitened products with the two ends and with the shares of right answers


@inlined_step
def _as_normal(wrong: float, right: float) -> Any:
    """Approximate a binomial likelihood by a normal one, and return its centre, precision and log height.

    The curvature is taken at a point off 0 and 1, so that it stays finite for a group whose answers are all alike.
    """
    n = wrong + right
    if n <= 0:
        return 0.5, 0.0, 0.0
    p = (right + 1) / (n + 2)
    share, precision = right / n, n / (p * (1 - p))
    return share, precision, right * np.log(p) + wrong * np.log(1 - p) + precision * (share - p) ** 2 / 2


@inlined_step
def _height(kind: int, group: int, size: int) -> float:
    """Return how far a latent group's success probability lies from the item's lowest (0) to its highest (1).

    `kind` is the shape of the item, such as DINA, and `size` is its number of latent groups.
    """
    if kind == DINA:
        return 1.0 * (group == size - 1)
    if kind == DINO:
        return 1.0 * (group > 0)
    if kind == CONVEX:  # every main effect and interaction adds the same
        return ((1 << _MASTERED[group]) - 1) / (size - 1)
    return _MASTERED[group] / _MASTERED[size - 1]


@inlined_step
def _with_group(sums: Any, height: float, share: float, weight: float) -> Any:
    """Add one latent group to the normal equations `sums` for an item's lowest and highest success probability.

    The group has this `share` of right answers, and lies at `height` between the lowest (0) and the highest (1).
    """
    gg, gt, tt, g, t, squares = sums
    low, high = weight * (1 - height), weight * height
    return (
        gg + low * (1 - height),
        gt + low * height,
        tt + high * height,
        g + low * share,
        t + high * share,
        squares + weight * share**2,
    )


@inlined_step
def _prior_sums() -> Any:
    """Return the normal equations for an item's lowest and highest success probability, from their prior alone."""
    sums = _with_group((0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0, GUESS_MEAN, END_SD**-2)
    return _with_group(sums, 1.0, TOP_MEAN, END_SD**-2)


@inlined_step
def _integrate(sums: Any, log_height: float, widening: float, kinds: np.ndarray, kind: int) -> None:
    """Integrate an item's lowest and highest success probability out, given their normal equations `sums`.

    The log marginal likelihood and the posterior of these two go into kinds[kind], the row for one shape of item, such
    as DINA.
    """
    gg, gt, tt, g, t, squares = sums
    determinant = gg * tt - gt**2
    guess, top = (tt * g - gt * t) / determinant, (gg * t - gt * g) / determinant
    misfit = squares - guess * g - top * t
    kinds[kind, _EVIDENCE] = log_height - (misfit + np.log(determinant * END_SD**4 * widening)) / 2
    kinds[kind, _GUESS], kinds[kind, _TOP] = guess, top
    kinds[kind, _GG], kinds[kind, _GT], kinds[kind, _TT] = gg, gt, tt


@step
def _two_groups(wrong: float, right: float, top_wrong: float, top_right: float, kinds: np.ndarray, kind: int) -> None:
    """Store in kinds[kind] the log marginal likelihood of an item that has only two success probabilities.

    `wrong` and `right` count the answers under the lower probability, and the next two those under the higher.
    """
    low, low_precision, log_height = _as_normal(wrong, right)
    high, high_precision, more = _as_normal(top_wrong, top_right)
    if high < low:  # mastery never harms, so the best that these groups can do is to be equal
        more -= (high - low) ** 2 * low_precision * high_precision / (low_precision + high_precision + 1e-9) / 2
    sums = _with_group(_with_group(_prior_sums(), 0.0, low, low_precision), 1.0, high, high_precision)
    _integrate(sums, log_height + more, 1.0, kinds, kind)


@inlined_step
def _harm(cells: np.ndarray, size: int) -> float:
    """Return the log-likelihood that an item loses if no attribute may lower its success probability on average.

    `cells` holds the share of right answers and its precision for each of the item's `size` latent groups.
    """
    lost, bit = 0.0, 1
    while bit < size:
        effect, weights = 0.0, 1e-9
        for group in range(size):
            if group & bit:
                own, other = cells[_PRECISION, group], cells[_PRECISION, group ^ bit]
                weight = own * other / (own + other + 1e-9)
                effect += weight * (cells[_SHARE, group] - cells[_SHARE, group ^ bit])
                weights += weight
        lost, bit = lost + min(effect, 0.0) ** 2 / weights / 2, 2 * bit
    return lost


@inlined_step
def _lead(group: int, bit: int, width: int) -> float:
    """Return whether a latent group has the attribute at this bit (1 or 0), less its share of all `width` of them.

    This centred indicator is the predictor of how much more that attribute helps than the item's others.
    """
    return (group >> bit & 1) - _MASTERED[group] / width


@step
def _graded(item: Item, size: int, log_height: float, kind: int) -> None:
    """Store in `item.kinds` the log marginal likelihood of a kind of item on which partial mastery helps.

    The latent groups' residuals are integrated out first, then the attributes' unequal effects, and then the lowest and
    highest success probability.
    """
    (cells, kinds, factor, leads), sums, widening = item, _prior_sums(), 1.0
    width = np.int64(_MASTERED[size - 1]) * (LEAD_SD[kind] > 0)
    for a in range(width):
        leads[0, a] = leads[1, a] = leads[2, a] = 0
        for b in range(a + 1):
            factor[a, b] = (a == b) / LEAD_SD[kind] ** 2
    for group in range(size):
        wider = 1 + cells[_PRECISION, group] * RESIDUAL_SD[kind] ** 2 * (0 < group < size - 1)
        height, weight = _height(kind, group, size), cells[_PRECISION, group] / wider
        sums, widening = _with_group(sums, height, cells[_SHARE, group], weight), widening * wider
        if widening > 1e100:
            log_height, widening = log_height - np.log(widening) / 2, 1.0
        for a in range(width):
            own = weight * _lead(group, a, width)
            leads[0, a] += own * (1 - height)
            leads[1, a] += own * height
            leads[2, a] += own * cells[_SHARE, group]
            for b in range(a + 1):
                factor[a, b] += own * _lead(group, b, width)
    factorise(factor, width)
    for row in range(3):
        solve_lower(factor, leads[row, :width])
    gg, gt, tt, g, t, squares = sums
    for a in range(width):
        low, high, share = leads[0, a], leads[1, a], leads[2, a]
        gg, gt, tt = gg - low * low, gt - low * high, tt - high * high
        g, t, squares = g - low * share, t - high * share, squares - share * share
        widening *= (factor[a, a] * LEAD_SD[kind]) ** 2
    _integrate((gg, gt, tt, g, t, squares), log_height, widening, kinds, kind)


@step
def weigh(item: Item, size: int, shares: np.ndarray) -> float:
    """Return the log marginal likelihood of an item's answers, which `item` has counted in `size` latent groups.

    It is averaged over the kinds of item (DINA, DINO and four between), whose prior probabilities are `shares`.
    """
    cells, kinds = item.cells, item.kinds
    if size == 2:
        _two_groups(cells[WRONG, 0], cells[RIGHT, 0], cells[WRONG, 1], cells[RIGHT, 1], kinds, DINA)
        return kinds[DINA, _EVIDENCE]
    wrong, right, log_height, last = 0.0, 0.0, 0.0, size - 1
    for group in range(size):
        cells[_SHARE, group], cells[_PRECISION, group], own = _as_normal(cells[WRONG, group], cells[RIGHT, group])
        wrong, right, log_height = wrong + cells[WRONG, group], right + cells[RIGHT, group], log_height + own
    top_wrong, top_right = cells[WRONG, last], cells[RIGHT, last]
    _two_groups(wrong - top_wrong, right - top_right, top_wrong, top_right, kinds, DINA)
    _two_groups(cells[WRONG, 0], cells[RIGHT, 0], wrong - cells[WRONG, 0], right - cells[RIGHT, 0], kinds, DINO)
    log_height -= _harm(cells, size)
    best = max(kinds[DINA, _EVIDENCE], kinds[DINO, _EVIDENCE])
    for kind in range(EVEN, N_KINDS):
        _graded(item, size, log_height, kind)
        best = max(best, kinds[kind, _EVIDENCE])
    summed = 0.0
    for kind in range(N_KINDS):
        summed += shares[kind] * np.exp(kinds[kind, _EVIDENCE] - best)
    return best + np.log(summed)


@step
def draw_item(item: Item, size: int, shares: np.ndarray, eta: np.ndarray, random: Any) -> int:
    """Draw an item's kind, such as DINA, and its success probabilities, given the counts of answers in `item`.

    `shares` holds the kinds' prior probabilities. The kind is returned, and the probabilities go into `eta`.
    """
    (cells, kinds, factor, leads), evidence, kind = item, weigh(item, size, shares), DINA
    chance, random = uniform(random)
    while size > 2 and kind < N_KINDS - 1:
        chance -= shares[kind] * np.exp(kinds[kind, _EVIDENCE] - evidence)
        if chance < 0:
            break
        kind += 1
    gg, gt, tt = kinds[kind, _GG], kinds[kind, _GT], kinds[kind, _TT]
    z, random = normal(random)
    top = kinds[kind, _TOP] + z / np.sqrt(tt - gt**2 / gg)
    z, random = normal(random)
    guess = kinds[kind, _GUESS] - gt / gg * (top - kinds[kind, _TOP]) + z / np.sqrt(gg)
    width = np.int64(_MASTERED[size - 1]) * (LEAD_SD[kind] > 0)
    if width:
        _graded(item, size, 0.0, kind)
        for a in range(width):
            z, random = normal(random)
            leads[2, a] += z - guess * leads[0, a] - top * leads[1, a]
        solve_upper(factor, leads[2, :width])
    if top < guess:
        guess = top = (guess * (gg + gt) + top * (tt + gt)) / (gg + 2 * gt + tt)
    for group in range(size):
        p = guess + (top - guess) * _height(kind, group, size)
        for a in range(width):
            p += leads[2, a] * _lead(group, a, width)
        if kind >= EVEN and 0 < group < size - 1:
            precision = cells[_PRECISION, group] + RESIDUAL_SD[kind] ** -2
            z, random = normal(random)
            p += (cells[_SHARE, group] - p) * cells[_PRECISION, group] / precision + z / np.sqrt(precision)
        eta[group] = min(max(p, _BOUND), 1 - _BOUND)
    return kind
