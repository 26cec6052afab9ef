"""A data set together with the truth behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dcm.data import QMatrix, Responses, all_profiles
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.io.response_frames import as_frame
from dcm.io.response_reader import read_responses
from dcm.simulation.labelled import by_attribute, by_class, by_latent_group, by_name, by_row_and_attribute, shaped

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedData:
    """Responses and true values. What a user's own generator does not supply is None."""

    responses: Responses
    q: QMatrix
    fitted_q: QMatrix  # q with the errors asked for; what a study's estimators are given
    model: str | tuple[str, ...] = "gdina"
    profiles: np.ndarray | None = None  # (N, K) of 0/1
    eta: np.ndarray | None = None  # flat over items and latent groups; under DIF, the first group's
    pi: np.ndarray | None = None  # (groups, 2^K); None at large K
    mastery_rates: np.ndarray | None = None  # (groups, K)
    correlations: np.ndarray | None = None  # (groups, pairs of attributes)
    possible: np.ndarray | None = None  # like eta: False for latent groups that a hierarchy empties
    focal_eta: np.ndarray | None = None  # like eta: the other groups' values under DIF
    effects: np.ndarray | None = None  # (groups, attributes × covariates) in log odds
    transitions: np.ndarray | None = None  # (groups, the gains by occasion and attribute, and then the losses)
    skills: np.ndarray | None = None
    cuts: np.ndarray | None = None
    has_dif: np.ndarray | None = None
    is_random: np.ndarray | None = None

    def __repr__(self) -> str:
        n, n_items = self.responses.answers.shape
        return f"<SimulatedData: {n} persons, {n_items} items, {len(self.q.attributes)} attributes>"

    def profiles_for(self, mastery: np.ndarray) -> np.ndarray | None:
        """Give the true profiles against which a fit's chances of mastery are to be judged.

        Continuous skills have no cut that answers could reveal. So each is cut where it has as many masters as the fit
        expects, with one cut for all groups and occasions. Binary profiles are returned as they are.
        """
        if self.skills is None:
            return self.profiles
        k = self.q.once.n_attributes
        skills, rates = self.skills.reshape(-1, k), np.reshape(np.asarray(mastery, dtype=float), (-1, k)).mean(axis=0)
        ranks = (-skills).argsort(axis=0).argsort(axis=0)
        return np.asarray(ranks < np.round(rates * len(skills)), dtype=np.uint8).reshape(self.skills.shape)

    def to_frame(self) -> "pd.DataFrame":
        """As a user's file: scores, a row per person and occasion, and any id, time, group, cluster and covariates."""
        return as_frame(self.responses, self.q)

    def success_probabilities(self) -> "pd.DataFrame":
        """The true η, in the rows of a fit's `success_probabilities()`."""
        import pandas as pd

        if self.eta is None:
            raise InputError("These data have no true success probabilities of latent groups.")
        items = np.repeat(self.q.items, np.diff(self.q.offsets))
        return self.q.coding.label_items(pd.DataFrame({"item": items, "group": self.q.group_labels, "true": self.eta}))

    def class_probabilities(self) -> "pd.DataFrame":
        """The true π: a row per class, and per group where there are several."""
        import pandas as pd

        if self.pi is None:
            raise InputError("These data have no class probabilities; use mastery_rates and correlations.")
        labels = self.q.coding.label_profiles(all_profiles(len(self.q.attributes)))
        table = pd.DataFrame({"profile": labels * len(self.pi), "true": self.pi.ravel()})
        if len(self.pi) > 1:
            table.insert(0, "group", np.repeat(self.responses.group_names, len(labels)))
        return table[~table["profile"].str.contains("?", regex=False)].reset_index(drop=True)


def as_data(result: SimulatedData | Mapping[str, Any]) -> SimulatedData:
    """Checks what a user's generator returned."""
    if isinstance(result, SimulatedData):
        # Without `focal_eta`, a dict leaves open whether the groups' items differ. Here they are known not to.
        has_no_dif = result.focal_eta is None and result.responses.groups is not None
        is_fair = has_no_dif and result.skills is not None and result.has_dif is None
        result = vars(result) | ({"focal_eta": result.eta} if has_no_dif else {})
        if is_fair:
            result["has_dif"] = np.zeros(result["q"].n_items)
    if not isinstance(result, Mapping) or not {"responses", "q"} <= result.keys():
        raise InputError("A generator must return dcm.simulate's result, or a dict with 'responses' and 'q'.")
    known = [*SimulatedData.__dataclass_fields__, "group", "weights"]
    if unknown := [key for key in result if key not in known]:
        raise InputError(f"The generator returned {unknown[0]!r}, which is none of: {', '.join(known)}.")
    q = read_q(result["q"])
    fitted_q = q if result.get("fitted_q") is None else read_q(result["fitted_q"])
    if fitted_q.entries.shape != q.entries.shape:
        raise InputError(f"The generator's fitted_q has shape {fitted_q.entries.shape}, its q {q.entries.shape}.")
    responses = read_responses(result["responses"], q, group=result.get("group"), weights=result.get("weights"))
    truth: dict[str, Any] = population_values(result, q, responses.group_names, "The generator's")
    for name in ("eta", "focal_eta", "possible"):
        if result.get(name) is not None:
            truth[name] = by_latent_group(result[name], q, f"The generator's {name}")
    persons = range(len(responses.answers))
    for name in ("profiles", "skills"):
        if result.get(name) is not None:
            truth[name] = by_row_and_attribute(result[name], persons, q, f"The generator's {name}")
    for name, labels in (("cuts", q.attributes), ("has_dif", q.items), ("is_random", tuple(map(str, persons)))):
        if result.get(name) is not None:
            whose = f"The generator's {name}"
            truth[name] = shaped(by_name(result[name], labels, whose), (len(labels),), whose)
    if "skills" in truth and not np.isfinite(truth["skills"]).all():
        raise InputError("The generator's skills must be finite numbers.")
    if "skills" in truth and "profiles" not in truth:
        truth["profiles"] = truth["skills"] >= truth.get("cuts", 0)
    for name, dtype in {"profiles": np.uint8, "possible": bool, "has_dif": bool, "is_random": bool}.items():
        if name in truth:
            if not np.isin(truth[name], (0, 1)).all():
                raise InputError(f"The generator's {name} must hold only 0 and 1.")
            truth[name] = truth[name].astype(dtype)
    for name in ("effects", "transitions"):
        if result.get(name) is not None:
            truth[name] = np.array(result[name], dtype=float).reshape(len(responses.group_names) or 1, -1)
    model = result.get("model", "gdina")
    return SimulatedData(responses, q, fitted_q, model if isinstance(model, str) else tuple(model), **truth)


def population_values(given: Mapping[str, Any], q: QMatrix, groups: Sequence[str], whose: str) -> dict[str, np.ndarray]:
    """Those of `pi`, `mastery_rates` and `correlations` that a user's function gave, each with a row per group."""
    k = q.n_attributes
    readers: dict[str, Callable[[Any, str], np.ndarray]] = {
        "pi": lambda values, name: by_class(values, k, groups, name),
        "mastery_rates": lambda values, name: by_attribute(values, q, groups, name),
        "correlations": lambda values, name: shaped(values, (len(groups) or 1, k * (k - 1) // 2), name),
    }
    return {name: read(given[name], f"{whose} {name}") for name, read in readers.items() if given.get(name) is not None}
