import numpy as np
import pytest
import scipy

import dcm
from dcm.data import MISSING, read_data
from dcm.study.measures.outputs import OUTPUTS
from dcm.study.store import records
from dcm.study.store.data_rows import data_from_record, data_record

ALL = {"steps": 2, "clusters": 20, "covariates": 2, "occasions": 3, "groups": 2, "impact": 0.5, "correlation": 0.4}


def test_large_samples_show_the_truth():
    data = dcm.simulate("random", 60_000, k=2, n_items=6, **ALL | {"clusters": 0}, gain=(0.2, 0.5), difficulty=0.3)
    own = data.responses.groups == 1
    profiles, x = data.profiles[own], np.column_stack([np.ones(own.sum()), data.responses.covariates[own]])
    assert profiles.mean(axis=0) == pytest.approx(data.mastery_rates[1], abs=0.01)
    gains = [profiles[profiles[:, k] == 0, k + 2].mean() for k in range(4)]
    assert gains == pytest.approx(data.transitions[1, :4], abs=0.015)
    for k in (0, 5):
        found = scipy.optimize.root(lambda b, k=k: (profiles[:, k] - scipy.special.expit(x @ b)) @ x, np.zeros(3)).x
        assert found[1:] == pytest.approx(data.effects[1, 2 * k : 2 * k + 2], abs=0.04)
    tried, expected = data.responses.answers != MISSING, data.eta[data.q.groups_of(data.profiles)]
    assert np.abs(((data.responses.answers - expected) * tried).sum(axis=0) / tried.sum(axis=0)).max() < 0.01
    assert np.array_equal(tried[:, 1::2], data.responses.answers[:, ::2] == 1)


def test_clusters_keep_the_population_and_widen_its_sampling():
    data = dcm.simulate("k3", 60_000, clusters=2000, icc=0.2, correlation=0.5)
    assert np.bincount(data.profiles @ [1, 2, 4]) / 60_000 == pytest.approx(data.pi[0], abs=0.012)
    between = data.profiles[:, 0].reshape(2000, 30).mean(axis=1).var()
    assert between == pytest.approx(0.25 / 30 * (1 + 29 * np.arcsin(0.2) * 2 / np.pi), rel=0.1)


def test_routing_follows_the_first_items():
    answers = dcm.simulate("k3", 500, routing=0.25).responses.answers
    right, upper = answers[:, :10].sum(axis=1), answers[:, 11] != MISSING
    assert right[upper].min() > right[~upper].max() and ((answers != MISSING).sum(axis=1) == 25).all()


def test_a_study_stores_it_all_and_a_table_holds_it_all():
    data = dcm.simulate("random", 300, k=1, n_items=5, **ALL)
    stored = data_from_record(next(records.rows(records.to_table([data_record(data)], records.DATA_SCHEMA))))
    options = {"id": "id", "time": "time", "cluster": "cluster", "group": "group", "covariates": ["X1", "X2"]}
    for responses, q in ((stored.responses, stored.q), read_data(data.to_frame(), data.q.to_frame(), **options)):
        assert q == data.q and responses.covariate_terms == data.responses.covariate_terms
        for name in ("answers", "clusters", "covariates", "groups"):
            assert np.array_equal(getattr(responses, name), getattr(data.responses, name))
    fit = dcm.fit(stored.responses, stored.q, method="em")
    for name, size in (("effects", 12), ("transitions", 8)):
        covered = OUTPUTS[name].compute(fit, stored)["statistics"][f"{name[:-1]}_coverage"]
        assert len(covered) == size and covered.mean() > 0.7


def test_undefined_combinations_are_refused():
    with pytest.raises(dcm.InputError, match="normal traits"):
        dcm.simulate("k3", clusters=10, higher_order=1.0)
    with pytest.raises(dcm.InputError, match="gain needs occasions"):
        dcm.simulate("k3", gain=0.5)
