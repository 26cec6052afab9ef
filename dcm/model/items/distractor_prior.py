"""This module holds the prior that lets wrong options speak of attributes only as far as the data bear that out.

A pool is a set of latent groups that share their probabilities. Among those who get item i wrong, pool g chooses the
wrong options with the chances π_g. These are pulled toward chances m that all of the item's pools share, with a weight
κ that is worth so many wrong answers:

    π_g ~ Dirichlet(κ_i m_i)

Where κ is large, all pools choose alike, and the options say nothing. In the chain of binary columns this is a Beta
prior for each column c, whose shapes are κ times the shares under m of its option and of all options after it.

A sampler learns everything. It takes m to be uniform a priori, and κ to come from a few fixed weights whose shares in
this test are learnt too, so that a test of idle options is known as such even from a small sample.

EM takes the overall shares of the wrong options as m, and maximises with the log prior

    -a log(D + a / κ_max),    where D = Σ_g KL(m ‖ π_g) and a is half the number of free differences between pools.

Its M-step adds κ m to each pool's counts, with κ = a / (D + a / κ_max) at the present π, and so always climbs.
"""

import numpy as np
import scipy

_WEIGHTS = np.array([1.0, 3.0, 10.0, 30.0, 100.0, 1000.0])  # A sampler chooses each item's κ among these.
_WEIGHT_SHAPES = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 2.0])  # Their shares have this Dirichlet prior.
_PRIOR_INTERVAL = 4  # A sampler draws m and κ once in so many iterations, since that costs more than a sweep.
_MOST_WEIGHT = 100.0  # For EM, κ_max is this plus the mean number of wrong answers in a pool.


class DistractorCells:
    """This class indexes the probabilities of choosing wrong options, for the prior that pulls them together.

    A cell is one such probability, for one option's column and one pool of latent groups. The cells are sorted by item,
    column and pool. `places` holds each cell's first place in eta, `columns` its column of Q, and `chains` its item.
    The attributes `column` and `item` number these from 0, by cell and by column.
    """

    def __init__(self, places: np.ndarray, columns: np.ndarray, chains: np.ndarray) -> None:
        self.places = places
        _, first_cells, self.column = np.unique(columns, return_index=True, return_inverse=True)
        _, first_columns, self.item = np.unique(chains[first_cells], return_index=True, return_inverse=True)
        self._first_column = first_columns[self.item]
        self.n_columns = np.bincount(self.item)  # This and the next are by item.
        self.n_pools = np.bincount(self.column)[first_columns]
        self.n_later = self.n_columns[self.item] - (
            np.arange(len(self.item)) - self._first_column
        )  # It counts options.

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Given a value for each probability of a wrong option, sum the values of each option's column."""
        return np.bincount(self.column, values)

    def by_item(self, values: np.ndarray) -> np.ndarray:
        """Given a value for each probability of a wrong option, sum the values of each item."""
        return np.bincount(self.item, self.by_column(values))

    def shares(self, chances: np.ndarray) -> np.ndarray:
        """Turn the conditional chances of the wrong options into shares of all wrong answers.

        `chances` has each option's chance given that no earlier one was chosen. The result repeats each option for
        every set of latent groups that has its own probability of it. Its first row holds the option's share, and its
        second that of all later options.
        """
        passing = np.log1p(-chances)
        before = passing.cumsum() - passing
        return (np.exp(before - before[self._first_column]) * [chances, 1 - chances])[:, self.column]

    def pull(self, chosen: np.ndarray, total: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, float]:
        """Give the pseudo-counts by which EM's prior pulls latent groups toward the same chances of wrong options.

        The arguments have an entry for each distinct probability of a wrong option. `chosen` counts those who chose the
        option, `total` those who chose it or a later one, and `p` is its present chance. The results are two rows of
        added choices and refusals, and the log prior density at `p`.
        """
        totals = self.by_column(total)
        overall = (self.by_column(chosen) + 0.5) / (totals + 0.5 * (1 + self.n_later))
        shares, m = self.shares(overall), overall[self.column]
        divergence = self.by_item(shares[0] * np.log(m / p) + shares[1] * np.log((1 - m) / (1 - p)))
        half_dof = self.n_columns * (self.n_pools - 1) / 2
        wrong_answers = totals[np.unique(self._first_column)]
        spread = divergence + half_dof / (_MOST_WEIGHT + wrong_answers / self.n_pools)
        return shares * (half_dof / spread)[self.item][self.column], float(-half_dof @ np.log(spread))


class DistractorDraws:
    """This part of a sampler draws the chances of choosing each wrong option, and the parameters of their prior."""

    def __init__(self, cells: DistractorCells, rng: np.random.Generator) -> None:
        self.cells, self._rng, self._iteration = cells, rng, 0
        self._logits = -np.log(cells.n_later.astype(float))  # These are m, as each column's log odds of a 1.
        self._kinds = np.full(len(cells.n_columns), 2)  # These are κ, as each item's index into the weights.

    def memory(self) -> list[np.ndarray]:
        """Give the arrays that hold the present prior of the wrong options, which a chain needs in order to resume."""
        return [self._logits, self._kinds]

    def draw(self, counts: np.ndarray) -> np.ndarray:
        """Draw the chances of the wrong options, given two rows that count who chose each and who chose a later one."""
        if self._iteration % _PRIOR_INTERVAL == 0:
            self._draw_prior(counts)
            self._shapes = self._shapes_of(self._logits, self._kinds)
        self._iteration += 1
        return self._rng.beta(*(self._shapes + counts))

    def _shapes_of(self, logits: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        cells = self.cells
        return cells.shares(scipy.special.expit(logits)) * _WEIGHTS[kinds][cells.item][cells.column]

    def _log_density(self, logits: np.ndarray, kinds: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Give each item's log density of the counts of its wrong options, and of their common shares `logits`.

        `kinds` picks how hard each item's prior pulls toward those shares. The latent groups' own chances of the
        options are integrated out.
        """
        cells, shapes = self.cells, self._shapes_of(logits, kinds)
        evidence = scipy.special.betaln(*(shapes + counts)) - scipy.special.betaln(*shapes)
        uniform = logits - (1 + cells.n_later) * np.logaddexp(0, logits)
        return cells.by_item(evidence) + np.bincount(cells.item, uniform)

    def _draw_prior(self, counts: np.ndarray) -> None:
        """Update the prior of the wrong options: each item's common shares of them, and how hard it pulls toward these.

        The frequencies of the possible weights are drawn first. Then each item's weight and shares take a Metropolis
        step.
        """
        cells, rng, n_items = self.cells, self._rng, len(self._kinds)
        shares = rng.dirichlet(_WEIGHT_SHAPES + np.bincount(self._kinds, minlength=len(_WEIGHTS)))
        density = self._log_density(self._logits, self._kinds, counts)

        # Half of the proposals ignore the shares, so that a weight which no item has yet can be found.
        proposal = (shares + 1 / len(shares)) / 2
        kinds, lean = rng.choice(len(shares), n_items, p=proposal), np.log(shares / proposal + 1e-300)
        new = self._log_density(self._logits, kinds, counts)
        accepted = -rng.standard_exponential(n_items) < new + lean[kinds] - density - lean[self._kinds]
        self._kinds[accepted], density = kinds[accepted], np.where(accepted, new, density)

        # A pool tells of m what its answers do, but no more than κ answers would.
        answers, weight = counts.sum(axis=0), _WEIGHTS[self._kinds][cells.item][cells.column]
        information = 1 + cells.by_column(answers * weight / (answers + weight)) / 5
        steps = 2 * rng.standard_normal(len(information)) / np.sqrt(information * cells.n_columns[cells.item])
        new = self._log_density(self._logits + steps, self._kinds, counts)
        self._logits += steps * (-rng.standard_exponential(n_items) < new - density)[cells.item]
