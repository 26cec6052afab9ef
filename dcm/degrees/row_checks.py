"""Validate the rows of Q when skills come in degrees.

An item's own answer has pulled a person's skills toward its present row. Weighting each draw of the skills by
1 / p(that answer) takes the pull out again. From what remains, each candidate row predicts the answer by

    logit p = a + b · logit(F),

where F combines the degrees of the row's attributes as in `skill_model`. Every row has the same two parameters, so
their likelihoods can be compared directly. The candidates add, drop or exchange one attribute. The best of them may
then change once more.
"""

import numpy as np
import scipy

from dcm.degrees.person_results import Scorer
from dcm.degrees.scoring import Examinees, Scoring
from dcm.degrees.skill_model import GUESS, TOP, degree, logistic
from dcm.discovery.q_validation import RowVerdict, with_every_attribute
from dcm.engines.threads import run_shards

MOST_ANSWERS = 400_000  # Larger samples are thinned.
_RIGHT_ROWS = 0.7  # This is the prior probability that an expert's row is right.
_STRICTNESSES = (0.5, 0.9)
_MOST_CHANGES, _NEWTON_STEPS = 2, 5
_MOST_TRIED = 12  # So many attributes outside the row are tried, chosen by their correlation with the residuals.
_WIDEST = 4  # A row may grow to this many attributes, unless it is wider already.
# The skills of a person are estimated and the curve is approximate, so the likelihood of very many answers would prove
# rows wrong that differ by a trifle. They count as at most this many.
_TRUSTED_ANSWERS = 1500


def validate(scorer: Scorer, examinees: Examinees, weights: np.ndarray) -> RowVerdict:
    """Compare each row of Q with rows that differ a little, and return the likeliest rows with their probabilities."""
    model, scoring = scorer.model, Scoring(scorer.model, examinees, scorer.seed)
    answers, expert, items = scoring.answers, model.test.entries, model.items.mean(axis=0)
    states = [
        (scoring.walk.skills.astype(np.float16), scoring.walk.attentive.copy(), scoring.walk.chances().copy())
        for _ in scoring.states()
    ]
    skills, attentive, chances = map(np.array, zip(*states, strict=True))
    weights = answers.arranged(weights) * attentive.mean(axis=0)
    suggested, probabilities = expert.copy(), expert.astype(float)
    of_own, of_suggested = np.ones((2, len(expert)))
    by_item = np.split(answers.given, np.searchsorted(answers.columns, np.arange(1, len(expert))))

    def judge(j: int, _: int) -> None:
        given = by_item[j]
        persons, values = answers.lists.persons[given], items[model.test.item_of[j]].astype(np.float32)
        left_out = 1 / chances[:, given]
        degrees = np.einsum(
            "sn,skn->kn",
            left_out / left_out.sum(axis=0),
            degree(values, skills.take(persons, axis=-1).astype(np.float32)),
        )
        own_weights = weights[persons] * min(_TRUSTED_ANSWERS / max(weights[persons].sum(), 1e-9), 1)
        rows, shares = _Item(values, degrees, answers.lists.codes[given], own_weights).posterior(expert[j] > 0)
        suggested[j], probabilities[j], of_own[j], of_suggested[j] = (
            rows[shares.argmax()],
            shares @ rows,
            shares[0],
            shares.max(),
        )

    run_shards(judge, len(expert), scorer.threads)
    kept = with_every_attribute(suggested, expert)
    return RowVerdict(
        kept, probabilities, of_own, np.where((kept == expert).all(axis=1), of_own, of_suggested), len(weights)
    )


class _Item:
    """This class judges candidate rows of Q for one item, by how well they predict the n answers to it.

    `values` are the item's five parameters, and `right` marks the right answers. The (K, n) `degrees` say how far each
    person masters each attribute, to judge by their other answers.
    """

    def __init__(self, values: np.ndarray, degrees: np.ndarray, right: np.ndarray, weights: np.ndarray) -> None:
        self.guess, self.top = np.clip(scipy.special.expit(values[[GUESS, TOP]]), 0.02, 0.98)
        self.degrees, self.right, self.weights = degrees.astype(float), right, weights.astype(float)

    def posterior(self, expert: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Search around the `expert`'s row of Q, and return the (R, K) rows tried with their posterior probabilities.

        The expert's own row comes first.
        """
        k, best = len(expert), expert
        cost = np.log(_RIGHT_ROWS / (1 - _RIGHT_ROWS) * k)  # Changing one entry costs this much log prior.
        tried = {expert.tobytes(): self._logliks(expert[None])[0]}
        for _ in range(_MOST_CHANGES):
            rows = [row for row in self._neighbours(best, max(expert.sum(), _WIDEST)) if row.tobytes() not in tried]
            if rows:
                values = self._logliks(np.array(rows)) - cost * np.not_equal(rows, expert).sum(axis=1) ** 0.7
                tried |= dict(zip((row.tobytes() for row in rows), values, strict=True))
            previous, best = best, np.frombuffer(max(tried, key=tried.__getitem__), bool)
            if (best == previous).all():
                break
        return np.array([np.frombuffer(row, bool) for row in tried]), scipy.special.softmax(list(tried.values()))

    def _neighbours(self, row: np.ndarray, widest: int) -> list[np.ndarray]:
        """List the rows that add, drop or exchange one attribute of `row`, and have from 1 to `widest` attributes."""
        flips, inside, outside = np.eye(len(row), dtype=bool), np.flatnonzero(row), np.flatnonzero(~row)
        if len(outside) > _MOST_TRIED:
            known = np.column_stack([np.ones(len(self.right)), self.degrees[row].T])
            both = np.column_stack([self.right, self.degrees[outside].T])
            left = both - known @ np.linalg.lstsq(known, both)[0]
            outside = outside[
                np.argsort(-left[:, 0] @ left[:, 1:] / (np.linalg.norm(left[:, 1:], axis=0) + 1e-9))[:_MOST_TRIED]
            ]
        rows = [row ^ flips[k] for k in (*inside, *outside)] + [
            row ^ flips[a] ^ flips[b] for a in inside for b in outside
        ]
        return [own for own in rows if 0 < own.sum() <= widest]

    def _logliks(self, rows: np.ndarray) -> np.ndarray:
        """Return for each candidate row of Q the highest log-likelihood that it can give the item's answers."""
        clipped, chosen = self.degrees.clip(1e-6, 1 - 1e-6), rows.astype(np.float32)
        has_all, has_none = (np.exp(chosen @ own.astype(np.float32)) for own in (np.log(clipped), np.log1p(-clipped)))
        met = np.concatenate([strict * has_all + (1 - strict) * (1 - has_none) for strict in _STRICTNESSES])
        chances = self.guess + (self.top - self.guess) * met
        x, right, weights = (
            np.log(chances / (1 - chances)),
            self.right.astype(np.float32),
            self.weights.astype(np.float32),
        )
        a, b = np.zeros((len(x), 1), np.float32), np.full((len(x), 1), 0.5, np.float32)
        for _ in range(_NEWTON_STEPS):  # A slight ridge steadies items that few persons answered.
            p = logistic(a + b * x)
            residuals, variances = right - p, p * (1 - p)
            terms = residuals, residuals * x, variances, (crossed := variances * x), crossed * x
            by_a, by_b, aa, ab, bb = ((own @ weights)[:, None] for own in terms)
            by_a, by_b, aa, bb = by_a - a, by_b - (b - 1), aa + 1, bb + 1
            a, b = a + (bb * by_a - ab * by_b) / (aa * bb - ab**2), b + (aa * by_b - ab * by_a) / (aa * bb - ab**2)
        logits = (2 * right - 1) * (a + b * x)
        logliks = (np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))) @ self.weights
        return logliks.reshape(len(_STRICTNESSES), -1).max(axis=0)
