"""What a reader of a fit's estimates should know: of the run, the persons, the items, the rates and the priors."""

from typing import Any

import numpy as np

from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.sample import FittedSample
from dcm.api.tables.anchor_tables import drift_notes
from dcm.api.tables.option_tables import key_notes
from dcm.data.sparse_log import tally
from dcm.engines.counted_persons import weights_of
from dcm.engines.missingness import missingness, omission_notes, share_in_words
from dcm.inference.checks.faulty_items import FALL, suspect_items
from dcm.messages import listing
from dcm.model.identification import identification_notes
from dcm.model.model import Model

_FEW_ANSWERS = 30
_FEW_DEGREES_OF_FREEDOM = 15
_MOST_ATTRIBUTES_NAMED = 4  # each in a note of its own
_MOST_PRIORS_NAMED = 8


def notes_on(parts: FitParts, withheld: np.ndarray) -> list[str]:
    """Give the notes on a fit that holds its persons, drift and convergence first. None names `withheld` groups."""
    sample = parts.sample
    return [
        *drift_notes(parts),
        *parts.options.notes(parts.solution),
        *_on_degrees(parts),
        *sample.responses.notes,
        *_on_persons(sample),
        *key_notes(parts.model, parts.eta),
        *_on_items(parts),
        *_on_rates(parts, withheld),
        *parts.q.coding.notes(),
        *_on_covariates(parts.model),
        *_on_design(sample, withheld),
        *_on_estimates(parts),
    ]


def _persons(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} persons"


def _on_degrees(parts: FitParts) -> list[str]:
    if (degrees := parts.estimates.degrees) is None:
        return []
    low, high = (f"{cut:.0%}" for cut in (degrees.cuts.min(), degrees.cuts.max()))
    share = low if low == high else f"{low} to {high}"
    notes = [
        f"Skills are taken to come in degrees, so mastery is a convention: a master can expect at least {share} right "
        "on an attribute's items. The option cuts sets another standard. The success probabilities and the "
        "log-likelihood describe the binary model."
    ]
    if degrees.at_random:
        notes.append(f"{_persons(degrees.at_random)} seem to have answered at random, and do not count in the rates.")
    return notes


def _on_persons(sample: FittedSample) -> list[str]:
    q, blank, notes = sample.model.q, tally(sample.responses.answers, 1) == 0, []
    if blank.any():
        notes.append(
            f"{_persons(int(blank.sum()))} gave no answers and did not enter the fit, its N or its accuracy. "
            "For those without answers, the mastery probabilities are only the population's rates."
        )
    if weightless := int(np.count_nonzero((weights_of(sample.responses) == 0) & ~blank)):
        notes.append(f"{_persons(weightless)} had a weight of 0 and did not enter the fit, its N or its accuracy.")
    if (missing := missingness(q, sample.problem.responses)).share:
        n_items = len(q.coding.chains.lengths)
        items = "items of all occasions" if q.coding.occasions else "items"
        notes.append(
            f"{share_in_words(missing.share)} of the answers are missing: on average a person answered "
            f"{(1 - missing.share) * n_items:.1f} of the {n_items} {items}. "
            "A missing answer is left out, and does not count as wrong."
        )
    return notes + omission_notes(missing)


def _on_items(parts: FitParts) -> list[str]:
    problem, constraints = parts.sample.problem, parts.model.items.constraints
    items = np.array(parts.q.once.items, dtype=object)

    def by_item(of_columns: np.ndarray) -> np.ndarray:
        return np.bincount(parts.q.coding.original_column, of_columns)

    given, right = (by_item(tally(problem.responses.answers, 0, only_right)) for only_right in (False, True))
    varies = (right > 0) & (right < given)
    leader, is_estimated = constraints.leader[: len(items)], ~constraints.fixed[: len(items)]
    behind = np.bincount(leader, given)[leader]  # tied items rest on each other's answers
    is_thin = (behind > 0) & (behind < _FEW_ANSWERS)
    backward, flat, falling = (by_item(own) > 0 for own in suspect_items(problem, parts.eta, parts.facts.estimable))
    far_from_monotone = f"Far from monotone: mastering one more attribute lowers the chance of success by over {FALL}"
    found: dict[str, Any] = {
        "Nobody answered {}, so the estimates there mean nothing.": items[(behind == 0) & is_estimated],
        f"Fewer than {_FEW_ANSWERS} persons answered {{}}.": items[is_thin & is_estimated],
        "Everyone gave the same answer to {}, which tells nothing about attributes.": items[(given > 0) & ~varies],
        "Persons who do well on the other items do worse on {}: the key may be reversed.": items[backward & varies],
        "Masters do hardly better than others on {}: check the key and the attributes in Q.": items[flat & varies],
        far_from_monotone + " on {}.": items[falling & varies],
        "Not in Q, and so not used: {}.": parts.sample.responses.unused_columns,
    }
    # The columns of wrong options are no items, and are rightly rare or falling.
    distractors = set(items[parts.q.once.coding.chains.is_distractor])
    found = {text: [name for name in names if name not in distractors] for text, names in found.items()}
    notes = [text.format(listing(names)) for text, names in found.items() if len(names)]
    return notes + identification_notes(parts.model, given > 0)


def _on_rates(parts: FitParts, withheld: np.ndarray) -> list[str]:
    names, notes = np.array(parts.q.attributes, dtype=object), []
    groups = np.array(parts.model.groups or [""], dtype=object)[~withheld]
    measured, determined = parts.facts.measured[~withheld], parts.facts.determined[~withheld]
    for unknown, why in (
        (~measured, "nobody{there} answered an item that needs it"),
        (measured & ~determined, "other values fit the answers as well"),
    ):
        affected = np.flatnonzero(unknown.any(axis=0))
        for k in affected[:_MOST_ATTRIBUTES_NAMED]:
            where, there = ("", "") if unknown[:, k].all() else (f" in {listing(groups[unknown[:, k]])}", " there")
            reason = why.format(there=there)
            notes.append(f"The mastery rate of {listing([names[k]])} is not estimable{where}: {reason}.")
        if len(rest := affected[_MOST_ATTRIBUTES_NAMED:]):
            notes.append(f"The same holds, in at least one group, for {listing(names[rest])}.")
    return notes


def _on_covariates(model: Model) -> list[str]:
    if model.covariates is None or not model.covariates.references:
        return []
    references = [f"{column}={category}" for column, category in model.covariates.references]
    return [f"The covariates' categories are compared with {listing(references)}."]


def _on_design(sample: FittedSample, withheld: np.ndarray) -> list[str]:
    if (design := sample.design) is None:
        assumption = (
            "Errors and tests allow for the weights, but assume that persons were sampled one by one. For a sample of "
            "schools or classes they are too small: give cluster, jackknife or replicate_weights."
        )
        return [assumption] if sample.is_weighted else []
    notes = [f"Errors and tests allow for the survey's design: {design.describe()}."]
    if design.dof < _FEW_DEGREES_OF_FREEDOM:
        notes.append(f"The design has few degrees of freedom ({design.dof}), so its errors are themselves uncertain.")
    groups = zip(sample.model.groups, design.group_dof, withheld, strict=False)
    if in_one_cluster := [name for name, dof, hidden in groups if not dof and not hidden]:
        notes.append(f"These groups lie within one cluster, so their rates have no errors: {listing(in_one_cluster)}.")
    return notes


def _on_estimates(parts: FitParts) -> list[str]:
    q, items, notes = parts.q, parts.model.items, []
    if items.prior:
        more = " and more" if len(items.prior) > _MOST_PRIORS_NAMED else ""
        notes.append(f"Priors: {'; '.join(map(str, items.prior[:_MOST_PRIORS_NAMED]))}{more}.")
    if items.constraints.fixed.any():
        fixed = np.array(q.items)[items.constraints.fixed]
        bank = parts.estimates.bank
        has_errors = bank is not None and any(own.errors for own in bank.by_column(q, "fixed").values())
        status = "the intervals include their calibration's error" if has_errors else "count as known"
        notes.append(f"The values given for {listing(fixed)} are kept, and {status}.")
    if parts.options.maximises:
        if extreme := items.count_extreme(parts.eta):
            notes.append(f"Item parameters that are extreme, above 1 in size under the identity link: {extreme}.")
        if parts.n_on_bound:
            notes.append(f"Success probabilities that lie on a bound: {parts.n_on_bound}.")
        if len(empty := np.flatnonzero(items.counted & ~parts.facts.estimable)):
            names = [f"{q.items[items.item_of[place]]} {q.group_labels[place]}" for place in empty]
            notes.append(f"Latent groups without expected members are not estimable: {listing(names)}.")
    return notes + parts.options.prior_notes(parts.model)
