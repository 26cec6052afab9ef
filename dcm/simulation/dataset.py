"""This module defines a data set with its true values, and checks one that a user's generator has made."""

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
    """This is a simulated data set with its true values. A value that the data do not have is None.

    `dcm.simulate` returns one. Below, N counts persons, K attributes and G groups. With occasions, the attributes and
    items of all occasions stand side by side.

    Attributes
    ----------
    responses, q
        The answers and the true Q-matrix, which `dcm.fit` takes.
    fitted_q
        The Q-matrix with the errors that `q_errors` asks for. A study's estimators get this one.
    model : str or tuple of str
        The item model, or one for each item.
    profiles : (N, K) array of 0 and 1
        The true attributes. Under continuous skills, a 1 means that the skill reaches its cut.
    eta : flat array
        The chance of a right answer in each latent group, item after item. Under DIF it holds in the first group.
    pi : (G, 2^K) array
        The class probabilities. There are none above 16 attributes, or with covariates or occasions.
    mastery_rates : (G, K) array
        The population's share of masters of each attribute.
    correlations : (G, pairs) array
        The correlations of the 0/1 attributes, for the pairs (1, 2), (1, 3), ..., (2, 3), and so on.
    possible : flat array of bool
        This is laid out like `eta`, and is false for the latent groups that a hierarchy leaves empty.
    focal_eta : flat array
        The values that take the place of `eta` outside the first group, under DIF.
    effects : (G, K × covariates) array
        The log odds that each covariate adds to each attribute.
    transitions : (G, 2 × K × (occasions - 1)) array
        The chances of a gain by occasion and attribute, and then those of a loss.
    skills : (N, K) array
        The true continuous skills. Data that have them lack `eta` and all values of the population.
    cuts : (K,) array
        The skills from which `profiles` counts a person as a master.
    has_dif : array of bool
        Under continuous skills, this marks the items with DIF.
    is_random : (N,) array of bool
        This marks the persons who answered at random.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=100, difficulty=[-1, 0, 1])
    >>> data.profiles.shape, data.mastery_rates.round(2).tolist()
    ((100, 3), [[0.84, 0.5, 0.16]])
    """

    responses: Responses
    q: QMatrix
    fitted_q: QMatrix
    model: str | tuple[str, ...] = "gdina"
    profiles: np.ndarray | None = None
    eta: np.ndarray | None = None
    pi: np.ndarray | None = None
    mastery_rates: np.ndarray | None = None
    correlations: np.ndarray | None = None
    possible: np.ndarray | None = None
    focal_eta: np.ndarray | None = None
    effects: np.ndarray | None = None
    transitions: np.ndarray | None = None
    skills: np.ndarray | None = None
    cuts: np.ndarray | None = None
    has_dif: np.ndarray | None = None
    is_random: np.ndarray | None = None

    def __repr__(self) -> str:
        n, n_items = self.responses.answers.shape
        return f"<SimulatedData: {n} persons, {n_items} items, {len(self.q.attributes)} attributes>"

    def profiles_for(self, mastery: Any) -> np.ndarray | None:
        """Give the true profiles against which a fit's chances of mastery are to be judged.

        Continuous skills have no cut that answers could reveal. So each is cut where it has as many masters as the fit
        expects, with one cut for all groups and occasions. Binary profiles are returned as they are.

        Parameters
        ----------
        mastery : (N, K) array or data frame
            Each person's chance of mastering each attribute, or a call of 0 or 1.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=100, latent="continuous")
        >>> data.profiles_for([[0.2, 0.5, 0.9]] * 100).sum(axis=0).tolist()
        [20, 50, 90]
        """
        if self.skills is None:
            return self.profiles
        k = self.q.once.n_attributes
        skills, rates = self.skills.reshape(-1, k), np.reshape(np.asarray(mastery, dtype=float), (-1, k)).mean(axis=0)
        ranks = (-skills).argsort(axis=0).argsort(axis=0)
        return np.asarray(ranks < np.round(rates * len(skills)), dtype=np.uint8).reshape(self.skills.shape)

    def to_frame(self) -> "pd.DataFrame":
        """Give the answers as a user's table of scores, with a row for each person and occasion.

        Where the data have them, the columns id, time, group, cluster and the covariates are included.

        Examples
        --------
        >>> import dcm
        >>> dcm.simulate("k3", n=100, groups=2).to_frame().shape
        (100, 41)
        """
        return as_frame(self.responses, self.q)

    def success_probabilities(self) -> "pd.DataFrame":
        """Give the true chances of a right answer, in the same rows as a fit's `success_probabilities()` has.

        Examples
        --------
        >>> import dcm
        >>> dcm.simulate("k3", n=10).success_probabilities().head(2)["true"].tolist()
        [0.2, 0.8]
        """
        import pandas as pd

        if self.eta is None:
            raise InputError("These data have no true success probabilities of latent groups.")
        items = np.repeat(self.q.items, np.diff(self.q.offsets))
        return self.q.coding.label_items(pd.DataFrame({"item": items, "group": self.q.group_labels, "true": self.eta}))

    def class_probabilities(self) -> "pd.DataFrame":
        """Give the true class probabilities, with a row for each class of each group.

        Examples
        --------
        >>> import dcm
        >>> dcm.simulate("k3", n=10).class_probabilities().head(2)
          profile   true
        0     000  0.125
        1     100  0.125
        """
        import pandas as pd

        if self.pi is None:
            raise InputError("These data have no class probabilities; use mastery_rates and correlations.")
        labels = self.q.coding.label_profiles(all_profiles(len(self.q.attributes)))
        table = pd.DataFrame({"profile": labels * len(self.pi), "true": self.pi.ravel()})
        if len(self.pi) > 1:
            table.insert(0, "group", np.repeat(self.responses.group_names, len(labels)))
        return table[~table["profile"].str.contains("?", regex=False)].reset_index(drop=True)


def as_data(result: SimulatedData | Mapping[str, Any]) -> SimulatedData:
    """Check what a user's generator has returned, and put its labelled values into our order."""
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
    for name, labels in (("cuts", q.attributes), ("has_dif", q.items), ("is_random", persons)):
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
    """Give those of `pi`, `mastery_rates` and `correlations` that a user's function gave, with a row per group."""
    k = q.n_attributes
    readers: dict[str, Callable[[Any, str], np.ndarray]] = {
        "pi": lambda values, name: by_class(values, k, groups, name),
        "mastery_rates": lambda values, name: by_attribute(values, q, groups, name),
        "correlations": lambda values, name: shaped(values, (len(groups) or 1, k * (k - 1) // 2), name),
    }
    return {name: read(given[name], f"{whose} {name}") for name, read in readers.items() if given.get(name) is not None}
