"""Values of parameters that the user gives, to fix them or to start from. They are matched to Q by the items' names."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from dcm.data import QMatrix, all_profiles, permitted, profile_labels
from dcm.data.cell_values import loose
from dcm.errors import InputError
from dcm.messages import listing
from dcm.model.items.families import ItemModel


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
        labels = profile_labels(profiles[:, [needed.index(name) for name in attributes]])
        given = {group.zfill(len(needed)): p for group, p in zip(self.groups, self.probabilities, strict=True)}
        if len(given) < len(self.groups):
            raise InputError("one of its latent groups has two values.")
        if strange := sorted(given.keys() - labels):
            raise InputError(f"it needs {listing(needed)}, so it has no latent group {listing(strange)}.")
        possible = np.array(labels)[permitted(profiles, prerequisites)]
        if absent := [label for label in possible if label not in given]:
            raise InputError(f"there is no value for its latent group {listing(absent)}.")
        return np.array([given.get(label, np.nan) for label in labels])


class Values(BaseModel):
    """The given values of some items, and perhaps of the profiles' distribution.

    `population` describes groups of persons, however small they are, so it must never be written into a saved model.
    """

    model_config = ConfigDict(frozen=True)

    items: tuple[ItemValues, ...]
    order: tuple[str, ...] = ()  # This is the order of the attributes in the labels of items that do not name theirs.
    labels: tuple[str, ...] = ()  # This is the `signature()` of the structure to which `population` belongs.
    population: tuple[tuple[float, ...], ...] = ()  # These are that structure's parameters, with a row for each group.
    thresholds: tuple[tuple[str, float], ...] = ()  # If skills came in degrees, mastery began at these, by attribute.

    def eta(self, q: QMatrix, models: Sequence[ItemModel], prerequisites: np.ndarray, option: str) -> np.ndarray:
        """Lay out the items' values like eta, with NaN for the items of Q that have none.

        Given items that Q lacks are passed over. `option` is the keyword that an error message blames.
        """
        eta = np.full(q.once.offsets[-1], np.nan)
        for j, own in self.by_column(q, option).items():
            needed = q.required[j]
            names = [q.once.attributes[k] for k in needed]
            if not own.attributes and set(names) <= set(self.order):
                own = own.model_copy(update={"attributes": sorted(names, key=self.order.index)})
            try:
                placed = own.placed(names, prerequisites[np.ix_(needed, needed)], models[j])
            except InputError as error:
                raise InputError(f"{option}, item {own.item!r}: {error}") from None
            # An impossible group later takes its stand-in's value, so any number will do for it.
            eta[q.offsets[j] : q.offsets[j + 1]] = np.nan_to_num(placed, nan=0.5)
        return np.resize(eta, q.offsets[-1])  # Columns that repeat earlier ones repeat their values.

    def by_column(self, q: QMatrix, option: str) -> dict[int, ItemValues]:
        """Match the given items to Q's columns by their names, or else by these without case, spaces and marks."""
        exact, names = q.coding.column_index, q.once.items
        rough = {loose(name).replace(" ", ""): j for name, j in exact.items()}
        found: dict[int, ItemValues] = {}
        for own in self.items:
            j = exact.get(own.item, rough.get(loose(own.item).replace(" ", "")))
            if j is not None and found.setdefault(j, own) is not own:
                raise InputError(f"{option}: item {names[j]!r} is given twice.")
        if not found:
            given = listing(own.item for own in self.items)
            raise InputError(f"{option}: none of its items ({given}) is in Q, which has {listing(names)}.")
        return found
