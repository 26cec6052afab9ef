"""From a fit to the fit that may be shown to anyone, and on to the model that may be saved."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcm.api.parts.facts import StoredFacts
from dcm.api.parts.fit_parts import FitParts
from dcm.api.privacy.pooling import PooledEstimates, pooled, with_groups_pooled
from dcm.api.text.notes import notes_on
from dcm.api.text.privacy_notes import merged_note, withheld_note
from dcm.limits import SMALLEST_GROUP
from dcm.model.given_values import Values


def redacted(parts: FitParts) -> FitParts:
    """Give the parts whose tables have no number for a set of under five persons. Any persons stay at hand."""
    if parts.persons is None or parts.is_redacted:
        return parts
    shown = pooled(parts.persons)
    if shown.estimates is parts.estimates:
        return parts
    facts, withheld = parts.facts, shown.withheld
    notes = notes_on(parts, withheld)
    if withheld.any():
        notes.append(withheld_note(withheld))
    if shown.merging is not None and parts.model.covariates is not None:
        hidden = shown.merging.hidden[~withheld].any(axis=0)
        if hidden.any():
            notes.append(merged_note(np.array(parts.model.covariates.names)[hidden]))
    shown_facts = StoredFacts.of(
        facts,
        withheld=withheld,
        group_sizes=shown.shares,
        measured=facts.measured & ~withheld[:, None],
        determined=facts.determined & ~withheld[:, None],
        notes=notes,
        derived=_redacted_statistics(facts.derived, shown),
        link_errors=facts.link_errors
        and facts.link_errors._replace(rates=facts.link_errors.rates * ~withheld[:, None]),
    )
    return FitParts(shown.estimates, shown_facts, parts.persons)


def without_persons(parts: FitParts) -> FitParts:
    """Give what may be saved: the redacted estimates and the facts about the sample, and no person."""
    shown = redacted(parts)
    estimates, facts = shown.estimates, StoredFacts.of(shown.facts)
    if parts.persons is None:  # a file of an earlier release kept the covariates' centre over all persons
        estimates = with_groups_pooled(estimates, facts.withheld, facts.group_sizes / facts.group_sizes.sum())
    # Given values describe another sample. Only the fixed items are a part of this model.
    fixed = estimates.options.fixed
    options = estimates.options.changed(start=None, fixed=fixed and Values(items=fixed.items, order=fixed.order))
    return FitParts(replace(estimates, options=options), facts)


def _redacted_statistics(derived: dict[str, Any], shown: PooledEstimates) -> dict[str, Any]:
    """Blank the transitions and effects of withheld groups, and give the effects that remain after merging."""
    tables = {name: np.array(derived[name], dtype=float) for name in ("transitions", "effects") if name in derived}
    if shown.merging is not None:
        n_groups, n_terms = shown.merging.hidden.shape
        effects = tables["effects"].reshape(2, n_groups, -1, n_terms)  # the estimates, and their errors
        effects[0] = effects[0] @ shown.merging.matrices
        np.copyto(effects, np.nan, where=shown.merging.hidden[:, None, :])
    return derived | {name: np.where(shown.withheld[:, None], np.nan, own).tolist() for name, own in tables.items()}


def without_totals(parts: FitParts, table: pd.DataFrame) -> pd.DataFrame:
    """Blank the observed and expected values of a table of fit, if they would give a few withheld persons away.

    These values are totals over all groups, and the model says what the other groups contribute to them.
    """
    if 0 < parts.sample.members[parts.facts.withheld].sum() < SMALLEST_GROUP:
        return table.assign(**{name: np.nan for name in table if str(name).startswith(("observed", "expected"))})
    return table
