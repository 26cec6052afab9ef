import numpy as np
import pytest

from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import Streams
from dcm.simulation.truth import truth_of


@pytest.mark.parametrize("n_persons", [1, 10_000], ids=["by person", "by class"])
@pytest.mark.parametrize("has_dif", [False, True])
def test_chances_are_those_of_each_persons_latent_groups(n_persons, has_dif):
    scenario = Scenario.model_validate({"q": "k3", "n": 30, "groups": 2, "dif": 0.1, "effects": "random"})
    truth = truth_of(scenario, Streams(1, scenario.group_of_persons))
    profiles = np.random.default_rng(2).integers(2, size=(30, 3), dtype=np.uint8)
    is_focal = (scenario.group_of_persons > 0) & has_dif
    items = list(zip(truth.q.offsets[:-1], map(list, truth.q.required), strict=True))
    expected = [
        [truth.eta[int(focal), start + row[own] @ 2 ** np.arange(len(own))] for start, own in items]
        for row, focal in zip(profiles, is_focal, strict=True)
    ]
    assert not np.array_equal(*truth.eta)
    assert np.array_equal(truth.chances(profiles, is_focal if has_dif else None, n_persons), expected)
