"""Join the items of several calibrations into one bank, and extend a form's Q by the items of a bank."""

from collections.abc import Iterable

import numpy as np

from dcm.assessment.linking.deviations import N_DRAWS
from dcm.data import QMatrix
from dcm.data.cell_values import loose
from dcm.degrees.skill_model import LOCATION
from dcm.model.given_values import ItemRows, ItemValues, Values, packed, unpacked


def _key(name: str) -> str:
    return loose(name).replace(" ", "")


def joined(earlier: Values, later: Values) -> Values:
    """Merge the item values and thresholds of mastery of two calibrations. Where both have one, `later` counts."""
    names, rough = {own.item for own in later.items}, {_key(own.item) for own in later.items}
    exact = names & {own.item for own in earlier.items}
    rough -= set(map(_key, exact))  # Names that differ only in their marks may be different items.
    items = tuple(own for own in earlier.items if own.item not in names and _key(own.item) not in rough)
    kept = {own.item for own in items}
    standards = _standards(earlier) | _standards(later)
    errors = np.transpose([own for _, own in standards.values()])
    return later.model_copy(
        update={
            "items": items + later.items,
            "order": later.order or earlier.order,
            "rows": tuple(own for own in earlier.rows if kept.issuperset(own.columns)) + later.rows,
            "thresholds": tuple((name, threshold) for name, (threshold, _) in standards.items()),
            "threshold_errors": packed(errors),
        }
    )


def _standards(values: Values) -> dict[str, tuple[float, np.ndarray]]:
    """Map each attribute to the skill at which its mastery begins, and that threshold's D simulated errors."""
    errors = unpacked(values.threshold_errors, len(values.thresholds)) + np.zeros((N_DRAWS, 1))
    return {name: (threshold, own) for (name, threshold), own in zip(values.thresholds, errors.T, strict=True)}


def threshold_errors(values: Values, q: QMatrix) -> tuple[np.ndarray, np.ndarray]:
    """Give the (D, K) errors of the given thresholds of Q's attributes, and the (K,) mask of those that are given."""
    given = q.coding.for_each_attribute(_standards(values))
    errors = [given[name][1] if name in given else np.zeros(N_DRAWS) for name in q.attributes]
    return np.transpose(errors), np.array([name in given for name in q.attributes])


def on_scale_of(earlier: Values, later: Values) -> Values:
    """Return the `later` calibration's values, shifted to the `earlier` one's scale of continuous skills.

    A master is taken to be the same in both, so the items' locations are shifted until the thresholds of mastery agree
    on average. Nothing is shifted if the two share no threshold, or are linked already by an item with equal values.
    """
    ours, theirs = _standards(earlier), _standards(later)
    shared = sorted(ours.keys() & theirs.keys())
    if not shared or {own.degrees for own in earlier.items} & {own.degrees for own in later.items} - {()}:
        return later
    shift, errors = (np.mean([ours[name][i] - theirs[name][i] for name in shared], axis=0) for i in (0, 1))
    is_location = np.arange(5) == LOCATION

    def shifted(own: ItemValues) -> ItemValues:
        values, own_errors = np.add(own.degrees, shift * is_location), unpacked(own.degree_errors, 5)
        moved = {"degrees": tuple(values.tolist()), "degree_errors": packed(own_errors + errors[:, None] * is_location)}
        return own.model_copy(update=moved)

    new = {name: (threshold + shift, own + errors) for name, (threshold, own) in theirs.items() if name not in ours}
    return later.model_copy(
        update={
            "items": tuple(shifted(own) if own.degrees else own for own in later.items),
            "thresholds": tuple((name, float(threshold)) for name, (threshold, _) in new.items()),
            "centres": tuple((name, float(centre + shift)) for name, centre in later.centres),
            "threshold_errors": packed(np.transpose([own for _, own in new.values()])),
        }
    )


def rows_of(q: QMatrix) -> list[ItemRows]:
    """Describe each of the user's items by its rows of Q."""
    coding = q.once.coding
    rows: dict[str, list[int]] = {}
    for row, item in enumerate(coding.row_items):
        rows.setdefault(item, []).append(row)
    needs = [tuple((coding.attributes[k], int(row[k])) for k in np.flatnonzero(row)) for row in coding.entries]
    return [
        ItemRows(
            item=item,
            needs=tuple(needs[row] for row in rows[item]),
            options=coding.options[i] if coding.options else (),
            row_options=coding.coded_options(i),
            columns=coding.column_names[start : start + length],
        )
        for i, (item, start, length) in enumerate(
            zip(coding.items, coding.chains.starts, coding.chains.lengths, strict=True)
        )
    ]


def with_rows(q: QMatrix, more: Iterable[ItemRows]) -> QMatrix:
    """Give the Q-matrix that has these items after its own. They may need only its attributes."""
    items = [*rows_of(q), *more]
    rows = [(own, step, dict(needs)) for own in items for step, needs in enumerate(own.needs)]
    return q.changed(
        entries=[[needs.get(name, 0) for name in q.coding.attributes] for _, _, needs in rows],
        items=[own.item for own, _, _ in rows],
        steps=[1 if own.row_options else step + 1 for own, step, _ in rows],
        options=[own.options for own in items],
        row_options=[own.row_options[step] if own.row_options else "" for own, step, _ in rows],
    )
