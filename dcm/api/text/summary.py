"""A fit in words: its notes and its printed summary."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dcm.api.tables.labels import shown_groups
from dcm.api.tables.transitions_and_effects import population_lines
from dcm.api.text.assessment_notes import assessment_notes, sizes
from dcm.data.sparse_log import tally
from dcm.engines.counted_persons import weights_of
from dcm.engines.missingness import missingness, omission_notes, share_in_words
from dcm.engines.solution import SAME_OPTIMUM
from dcm.inference.checks.faulty_items import FALL, suspect_items
from dcm.messages import listing
from dcm.model.identification import identification_notes

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit

_THIN = 30  # answers
_MOST_NAMED = 4  # attributes with a note of their own
_LONGEST_TABLE = 60  # items


def _persons(count: int) -> str:
    return f"{count:,} person{'s' * (count != 1)}"


def _person_notes(fit: Fit) -> list[str]:
    blank = tally(fit.responses.answers, 1) == 0
    weightless, notes = int(np.count_nonzero((weights_of(fit.responses) == 0) & ~blank)), []
    if blank.any():
        notes.append(
            f"{_persons(int(blank.sum()))} gave no answers and did not enter the fit, its N or its accuracy. "
            "For those without answers, the mastery probabilities are only the population's rates."
        )
    if weightless:
        notes.append(f"{_persons(weightless)} had a weight of 0 and did not enter the fit, its N or its accuracy.")
    if (missing := missingness(fit.q, fit.problem.responses)).share:
        each = (1 - missing.share) * (n_items := len(fit.q.n_steps) * fit.q.n_occasions)
        notes.append(
            f"{share_in_words(missing.share)} of the answers are missing: on average a person answered {each:.1f} of "
            f"the {n_items} items{' of all occasions' * bool(fit.q.occasions)}. "
            "A missing answer is left out, and does not count as wrong."
        )
    return notes + omission_notes(missing)


def _item_notes(fit: Fit) -> list[str]:
    items = np.array(fit.q.once.items, dtype=object)
    answers = fit.problem.responses.answers
    given, right = (tally(answers, 0, right).reshape(-1, len(items)).sum(axis=0) for right in (False, True))
    varies, constraints = (right > 0) & (right < given), fit.model.items.constraints
    leader, is_estimated = constraints.leader[: len(items)], ~constraints.fixed[: len(items)]
    behind = np.bincount(leader, given)[leader]  # the answers on which an item's estimates rest
    suspects = suspect_items(fit.problem, fit.eta, fit.estimable)
    backward, flat, falling = (rows.reshape(-1, len(items)).max(axis=0) for rows in suspects)
    found = {
        "Nobody answered {}, so the estimates there mean nothing.": items[(behind == 0) & is_estimated],
        f"Fewer than {_THIN} persons answered {{}}.": items[(behind > 0) & (behind < _THIN) & is_estimated],
        "Everyone gave the same answer to {}, which tells nothing about attributes.": items[(given > 0) & ~varies],
        "Persons who do well on the other items do worse on {}: the key may be reversed.": items[backward & varies],
        "Masters do hardly better than others on {}: check the key and the attributes in Q.": items[flat & varies],
        f"Far from monotone: mastering one more attribute lowers the chance of success by over {FALL} on {{}}.": items[
            falling & varies
        ],
        "Not in Q, and so not used: {}.": fit.responses.unused_columns,
    }
    notes = [text.format(listing(names)) for text, names in found.items() if len(names)]
    return notes + identification_notes(fit.model, given > 0)


def _rate_notes(fit: Fit) -> list[str]:
    names, groups, notes = np.array(fit.q.attributes, dtype=object), np.array(fit.model.groups, dtype=object), []
    for unknown, why in (
        (~fit.measured, "nobody{there} answered an item that needs it"),
        (fit.measured & ~fit.determined, "other values fit the answers as well"),
    ):
        named = np.flatnonzero(unknown.any(axis=0))
        for k in named[:_MOST_NAMED]:
            where = "" if unknown[:, k].all() else f" in {listing(groups[unknown[:, k]])}"
            reason = why.format(there=" there" * bool(where))
            notes.append(f"The mastery rate of {listing([names[k]])} is not estimable{where}: {reason}.")
        if len(rest := named[_MOST_NAMED:]):
            notes.append(f"The same holds, in at least one group, for {listing(names[rest])}.")
    return notes


def _estimate_notes(fit: Fit) -> list[str]:
    items, maximises, notes = fit.model.items, fit.options.maximises, []
    if items.prior:
        notes.append(f"Priors: {'; '.join(map(str, items.prior[:8]))}{' and more' * (len(items.prior) > 8)}.")
    if items.constraints.fixed.any():
        fixed = np.array(fit.q.items)[items.constraints.fixed]
        notes.append(f"The values given for {listing(fixed)} are kept, and count as known.")
    if maximises:
        if fit.n_extreme:
            notes.append(f"Item parameters that are extreme, above 1 in size under the identity link: {fit.n_extreme}.")
        if fit.n_on_bound:
            notes.append(f"Success probabilities that lie on a bound: {fit.n_on_bound}.")
        if len(empty := np.flatnonzero(items.counted & ~fit.estimable)):
            names = [f"{fit.q.items[items.item_of[g]]} {fit.q.group_labels[g]}" for g in empty]
            notes.append(f"Latent groups without expected members are not estimable: {listing(names)}.")
    return notes + fit.options.prior_notes(fit.model)


def notes(fit: Fit) -> list[str]:
    of_data = [*fit.responses.notes, *_person_notes(fit), *_item_notes(fit), *_rate_notes(fit)]
    return fit.options.notes(fit.solution) + of_data + assessment_notes(fit) + _estimate_notes(fit)


def heading(fit: Fit) -> list[str]:
    """The first lines of the summary: convergence, the model, and the data."""
    options, starts = fit.options, fit.solution.starts
    models = ", ".join(dict.fromkeys(model.name for model in fit.model.items.models))
    if not fit.n_persons:
        return [f"Model {models}, from given values: {fit.q.n_items} items, {fit.q.n_attributes} attributes."]
    rule = f" ({options.stopping()})" * bool(options.stopping())
    lines = [f"{'Converged' if fit.converged else 'NOT CONVERGED'} after {fit.iterations} iterations{rule}."]
    if len(starts) > 1:
        reached = sum(abs(start.loglik - fit.loglik) < SAME_OPTIMUM for start in starts)
        lines.append(f"{reached} of {len(starts)} starts reached this optimum.")
    method, attributes = (
        getattr(options, name) + " (chosen by auto)" * (name in fit.automatic) for name in ("method", "attributes")
    )
    lines.append(f"Model {models}{', monotone' * options.monotone}; method {method}; attributes {attributes}.")
    groups = f", {len(fit.model.groups)} groups" if fit.model.groups else ""
    persons = f"{fit.n_persons}{' weighted' * fit.is_weighted} persons"
    lines.append(f"{persons}, {sizes(fit.q)}{groups}.")
    if options.hierarchy:
        lines.append(f"Hierarchy: {', '.join(' before '.join(pair) for pair in options.hierarchy)}.")
    return lines


def _item_lines(fit: Fit) -> list[str]:
    q, items, width = fit.q.once, fit.model.items, max(map(len, fit.q.once.items))
    lines = []
    for j, name in enumerate(q.items[:_LONGEST_TABLE]):
        groups = q.offsets[j] + np.flatnonzero(items.possible[q.offsets[j] : q.offsets[j + 1]])
        shown = groups if len(groups) <= 8 else groups[[0, -1]]
        cells = [f"{q.group_labels[g]}: " + (f"{fit.eta[g]:.3f}" if fit.estimable[g] else "  -  ") for g in shown]
        lines.append(f"{name:{width}}  " + ("  " if len(groups) <= 8 else "  ...  ").join(cells))
    if q.n_items > _LONGEST_TABLE:
        lines.append(f"... and {q.n_items - _LONGEST_TABLE} more; see success_probabilities().")
    return lines


def summary(fit: Fit) -> str:
    """The fit as text: its notes, success probabilities, mastery rates and log-likelihood."""
    error = f" ± {fit.loglik_mcse:.1f}" if fit.loglik_mcse else ""
    criteria = f"AIC {fit.aic:.2f}, BIC {fit.bic:.2f}"
    rates = fit.mastery_rates()
    rates["rate"] = rates["rate"].where(fit.determined.ravel())
    rates = shown_groups(fit, rates)
    sections = [
        heading(fit) + [f"Note: {note}" for note in fit.notes],
        ["Success probabilities by latent group", *_item_lines(fit)],
    ]
    if len(rates):
        sections += [
            ["Mastery rates", rates.to_string(index=False, float_format="{:.3f}".format, na_rep="not estimable")]
        ]
    sections += population_lines(fit)
    if not np.isnan(fit.loglik):
        where = f" (at the maximum, with attributes {fit.maximum_attributes})" * bool(fit.maximum_attributes)
        sections.append([f"Log-likelihood {fit.loglik:.2f}{error}, {fit.n_parameters} parameters, {criteria}{where}"])
    return "\n\n".join("\n".join(lines) for lines in sections)
