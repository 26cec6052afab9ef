"""Values of parameters that the user gives, to fix them or to start from. They go by their items' names."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from dcm.data import QMatrix, all_profiles, permitted, profile_labels
from dcm.data.cell_values import loose
from dcm.errors import InputError
from dcm.messages import listing
from dcm.model.items.families import ItemModel


class ItemValues(BaseModel):
    """`groups` labels the probabilities, with a digit for each of `attributes`; by default those of Q, in its order.

    Without labels they are the low and the high one of an item that has only two.
    """

    model_config = ConfigDict(frozen=True)

    item: str
    probabilities: tuple[float, ...]
    groups: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()

    def placed(self, needed: list[str], prerequisites: np.ndarray, model: ItemModel) -> np.ndarray:
        """Over the latent groups of an item that needs these attributes. NaN where an impossible one is not given."""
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
    """`population` holds a fit's attribute parameters, a row for each group, and `labels` its signature."""

    model_config = ConfigDict(frozen=True)

    items: tuple[ItemValues, ...]
    order: tuple[str, ...] = ()  # of the attributes in the labels of items that do not name theirs
    labels: tuple[str, ...] = ()
    population: tuple[tuple[float, ...], ...] = ()

    def eta(self, q: QMatrix, models: Sequence[ItemModel], prerequisites: np.ndarray, option: str) -> np.ndarray:
        """Like eta, with NaN for the items that are not named. Named items that Q lacks are passed over."""
        if q.once is not q:
            return np.resize(self.eta(q.once, models, prerequisites, option), q.offsets[-1])
        eta, index = np.full(q.offsets[-1], np.nan), q.coding.column_index
        index = {loose(name).replace(" ", ""): j for name, j in index.items()} | index
        found = [(index.get(own.item, index.get(loose(own.item).replace(" ", ""))), own) for own in self.items]
        shared = {j: own for j, own in found if j is not None}
        for j, own in found:
            if j is not None and shared[j] is not own:
                raise InputError(f"{option}: item {q.items[j]!r} is given twice.")
        if not shared:
            given = listing(own.item for own in self.items)
            raise InputError(f"{option}: none of its items ({given}) is in Q, which has {listing(q.items)}.")
        for j, own in shared.items():
            needed, names = q.required[j], [q.attributes[k] for k in q.required[j]]
            if not own.attributes and set(names) <= set(self.order):
                own = own.model_copy(update={"attributes": sorted(names, key=self.order.index)})
            try:
                placed = own.placed(names, prerequisites[np.ix_(needed, needed)], models[j])
            except InputError as error:
                raise InputError(f"{option}, item {own.item!r}: {error}") from None
            eta[q.offsets[j] : q.offsets[j + 1]] = np.nan_to_num(placed, nan=0.5)  # stand-ins replace these
        return eta
