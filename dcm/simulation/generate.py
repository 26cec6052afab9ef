"""This module simulates a data set: it draws the truth of a scenario, then the persons, and then their answers."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from dcm.arguments import fault_of
from dcm.data import Responses
from dcm.errors import InputError
from dcm.simulation.answers import Answering
from dcm.simulation.dataset import SimulatedData
from dcm.simulation.persons import cluster_of, draw_persons
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import CommonStreams, Seed, Streams
from dcm.simulation.truth import truth_of


def simulate(q: Any = None, n: int = 1000, *, seed: Seed = 0, **design: Any) -> SimulatedData:
    """Simulate one data set, together with the true values behind it.

    Parameters
    ----------
    q : path, data frame, array or str
        Which attributes each item needs: a Q-matrix, a built-in name such as "k3", or "random" together with the
        keywords `k` and `n_items`. Leave it out where `from_fit` gives it.
    n : int
        The number of persons.
    seed : int, SeedSequence or Generator
        The source of the random numbers. The same keywords and seed give the same data.
    **design
        How the data come about. The most used are `model`, `guess` and `slip` for the items, `correlation` and
        `difficulty` for the attributes, `latent="continuous"` for skills in degrees, `missing`, `groups` and `dif`.
        The manual's page "Simulating data" lists them all.

    Returns
    -------
    SimulatedData
        Its `responses` and `q` are what `dcm.fit` takes, and its other fields hold the true values.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=500, model="dina", guess=0.1, slip=0.2, seed=1)
    >>> data
    <SimulatedData: 500 persons, 40 items, 3 attributes>
    >>> data.eta[:2].tolist()
    [0.1, 0.8]
    >>> dcm.simulate("random", n=200, k=4, n_items=20, latent="continuous", correlation=0.6).skills.shape
    (200, 4)
    """
    try:
        scenario = Scenario.model_validate({"n": n, **design} | ({} if q is None else {"q": q}))
    except ValidationError as error:
        raise InputError(fault_of(error, Scenario.model_fields).sentence("dcm.simulate")) from None
    return generate(scenario, seed)


def generate(scenario: Scenario, seed: Seed, common: bool = False) -> SimulatedData:
    """Simulate one data set of a scenario that is already checked.

    With `common`, the data sets of one seed share all that their scenarios do not differ in: see `streams`.
    """
    groups = scenario.group_of_persons
    streams = (CommonStreams if common else Streams)(seed, groups)
    truth = truth_of(scenario, streams)
    persons = draw_persons(scenario, truth, streams)
    answering = Answering(scenario, truth, persons, streams)
    q, about = truth.reported["q"], dict[str, Any]()
    if scenario.groups > 1:
        about |= {"groups": groups, "group_names": tuple(f"G{g + 1}" for g in range(scenario.groups))}
    if scenario.clusters:
        about["clusters"] = cluster_of(scenario)
    if scenario.covariates:
        terms = tuple((f"X{d + 1}", "") for d in range(scenario.covariates))
        about |= {"covariates": persons.covariates, "covariate_terms": terms}
    # A truth may serve further data sets, so each gets copies of its arrays.
    copies: Any = {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in truth.reported.items()}
    return SimulatedData(
        Responses(answering.answers(), items=q.items if q.names_items else None, **about),
        profiles=np.hstack(persons.profiles),
        skills=None if persons.skills is None else np.hstack(persons.skills),
        is_random=answering.disturbances.is_random,
        **copies,
    )
