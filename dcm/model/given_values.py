"""Values of parameters that the user gives, to fix them or to start from. They are matched to Q by the items' names."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from dcm.data import QMatrix, all_profiles, permitted, profile_labels
from dcm.data.cell_values import loose
from dcm.errors import InputError
from dcm.messages import listing
from dcm.model.items.families import ItemModel

Value = TypeVar("Value")


def packed(errors: np.ndarray) -> str:
    """Encode an array of simulated errors as text that can be hashed and put into JSON. All zeros give ""."""
    return b64encode(errors.astype("<f2").tobytes()).decode() if errors.any() else ""


def unpacked(text: str, width: int) -> np.ndarray:
    """Decode the text that `packed` wrote into a row for each simulated error. Empty text gives one row of zeros."""
    return np.frombuffer(b64decode(text), "<f2").reshape(-1, width).astype(float) if text else np.zeros((1, width))


class ItemRows(BaseModel):
    """The rows of Q that one calibrated item had, so that a model whose Q lacks the item can still score it."""

    model_config = ConfigDict(frozen=True)

    item: str
    needs: tuple[tuple[tuple[str, int], ...], ...]  # Each row lists its attributes with their entries.
    options: tuple[str, ...] = ()
    row_options: tuple[str, ...] = ()
    columns: tuple[str, ...]  # These are the names of its `ItemValues`.


class ItemValues(BaseModel):
    """The success probabilities of one item.

    `groups` has a label such as "01" for each probability, with a digit for each of `attributes`. By default those are
    the attributes that the item needs, in Q's order. Without labels there are two probabilities, the low and the high
    one of an item that has only two.
    """

    model_config = ConfigDict(frozen=True)

    item: str
    probabilities: tuple[float, ...]
    groups: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    degrees: tuple[float, ...] = ()  # If its skills came in degrees, this is its row of `Degrees.anchor_values`.
    errors: str = ""  # These are the `packed` errors of the probabilities (see `dcm.assessment.linking.deviations`).
    degree_errors: str = ""  # These are the same for `degrees`.

    def labels(self, needed: list[str]) -> list[str]:
        """Give the label, such as "01", under which each latent group's value is stored, if the item has `needed`.

        `needed` lists the item's attributes in Q's order, which may differ from that of the labels' digits.
        """
        digits = [needed.index(name) for name in self.attributes or needed]
        return list(profile_labels(all_profiles(len(needed))[:, digits]))

    def by_label(self, values: Iterable[Value], n_digits: int) -> dict[str, Value]:
        """Return a dict from the label of each of the item's latent groups, such as "01", to its entry of `values`.

        A spreadsheet may have read "01" as 1, so the labels are padded with zeros to `n_digits`.
        """
        return {group.zfill(n_digits): value for group, value in zip(self.groups, values, strict=True)}

    def placed(self, needed: list[str], prerequisites: np.ndarray, model: ItemModel) -> np.ndarray:
        """Lay out the probabilities over the latent groups of an item that needs these attributes.

        A group that the item's `prerequisites` rule out need not be given, and is then NaN.
        """
        attributes = list(self.attributes) or needed
        if sorted(attributes) != sorted(needed):
            raise InputError(f"its values are for {listing(attributes)}, but in Q it needs {listing(needed)}.")
        profiles = all_profiles(len(needed))
        if not self.groups:
            if not model.pool or model.pool(profiles).max() != 1:
                raise InputError(
                    f"guess and slip do not determine an item of model {model.name}. Give model dina or dino."
                )
            return np.array(self.probabilities)[model.pool(profiles)]
        labels, given = self.labels(needed), self.by_label(self.probabilities, len(needed))
        if len(given) < len(self.groups):
            raise InputError("one of its latent groups has two values.")
        if strange := sorted(given.keys() - labels):
            raise InputError(f"it needs {listing(needed)}, so it has no latent group {listing(strange)}.")
        possible = np.array(labels)[permitted(profiles, prerequisites)]
        if absent := [label for label in possible if label not in given]:
            raise InputError(f"there is no value for its latent group {listing(absent)}.")
        return np.array([given.get(label, np.nan) for label in labels])


class Values(BaseModel):
    """This holds the parameter values that a user gave as `fixed` or `start`: of items, and perhaps of the population.

    `population` describes groups of persons, however small they are, so it must never be written into a saved model.
    """

    model_config = ConfigDict(frozen=True)

    items: tuple[ItemValues, ...]
    order: tuple[str, ...] = ()  # This is the order of the attributes in the labels of items that do not name theirs.
    labels: tuple[str, ...] = ()  # This is the `signature()` of the structure to which `population` belongs.
    population: tuple[tuple[float, ...], ...] = ()  # These are that structure's parameters, with a row for each group.
    thresholds: tuple[tuple[str, float], ...] = ()  # If skills came in degrees, mastery began at these, by attribute.
    threshold_errors: str = ""  # These are their `packed` errors.
    centres: tuple[tuple[str, float], ...] = ()  # These were the mean skills of all persons together, by attribute.
    rows: tuple[ItemRows, ...] = ()

    def bare(self) -> Self:
        """Return a copy of the given parameter values without their simulated errors and their stored rows of Q."""
        items = tuple(own.model_copy(update={"errors": "", "degree_errors": ""}) for own in self.items)
        return self.model_copy(update={"items": items, "threshold_errors": "", "rows": ()})

    def eta(self, q: QMatrix, models: Sequence[ItemModel], prerequisites: np.ndarray, option: str) -> np.ndarray:
        """Return the given success probabilities as one flat array in Q's order, with NaN for items that have none.

        Given items that Q lacks are passed over. `option` is the keyword that an error message blames.
        """
        eta = np.full(q.once.offsets[-1], np.nan)
        for j, own in self.by_column(q, option).items():
            needed = q.required[j]
            names = [q.once.attributes[k] for k in needed]
            try:
                placed = own.placed(names, prerequisites[np.ix_(needed, needed)], models[j])
            except InputError as error:
                raise InputError(f"{option}, item {own.item!r}: {error}") from None
            # An impossible group later takes its stand-in's value, so any number will do for it.
            eta[q.offsets[j] : q.offsets[j + 1]] = np.nan_to_num(placed, nan=0.5)
        return np.resize(eta, q.offsets[-1])  # Columns that repeat earlier ones repeat their values.

    def eta_errors(self, q: QMatrix, n_draws: int) -> np.ndarray:
        """Return the simulated errors of the given success probabilities, with a row like eta for each of D draws.

        They are 0 where they are not known. The method `eta` must have accepted these values for this Q.
        """
        errors = np.zeros((n_draws, q.once.offsets[-1]))
        for j, own in self.by_column(q, "fixed").items():
            if own.errors:
                needed = [q.once.attributes[k] for k in q.required[j]]
                known = own.by_label(unpacked(own.errors, len(own.groups)).T, len(needed))
                for place, label in enumerate(own.labels(needed), q.offsets[j]):
                    errors[:, place] = known.get(label, 0)
        return np.tile(errors, q.coding.n_occasions)

    def by_column(self, q: QMatrix, option: str) -> dict[int, ItemValues]:
        """Match the given items to Q's columns by their names, or else by these without case, spaces and marks."""
        exact, names = q.coding.column_index, q.once.items
        rough = {loose(name).replace(" ", ""): j for name, j in exact.items()}
        found: dict[int, ItemValues] = {}
        for own in self.items:
            j = exact.get(own.item, rough.get(loose(own.item).replace(" ", "")))
            if j is None:
                continue
            if j in found:
                raise InputError(f"{option}: item {names[j]!r} is given twice.")
            needed = [q.once.attributes[k] for k in q.required[j]]
            if not own.attributes and set(needed) <= set(self.order):
                own = own.model_copy(update={"attributes": tuple(sorted(needed, key=self.order.index))})
            found[j] = own
        if not found:
            given = listing(own.item for own in self.items)
            raise InputError(f"{option}: none of its items ({given}) is in Q, which has {listing(names)}.")
        return found
