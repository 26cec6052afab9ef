"""Conditions that differ only in the factors under `common` share their persons, wherever they are computed."""

import numpy as np
import pytest

import dcm
from dcm.study.run.steps import compute
from dcm.study.store.data_rows import data_from_record
from dcm.study.store.store import Store

DESIGN = {"q": "random", "k": 2, "n_items": 8, "n": [40, 60], "missing": [0, 0.2], "q_errors": [0, 0.1]}
COMMON = ["n", "missing", "q_errors"]


def test_they_share_persons_items_and_answers(project):
    design = DESIGN | {"quality": {"low": 0.4, "high": 0.8}, "correlation": [0, 0.01]}
    results = project.write(design=design, common=COMMON, replications=2).summarised()
    conditions = project.plan().conditions
    first, *others = (data_from_record(next(Store(project.results).data(x).rows([2]))) for x in conditions)
    for condition, data in zip(conditions[1:], others, strict=True):
        answers = data.responses.answers[:40]
        same = [
            np.array_equal(data.eta, first.eta),
            np.array_equal(data.profiles[:40], first.profiles),
            np.array_equal(answers[answers != 2], first.responses.answers[answers != 2]),
        ]
        assert same == [condition.factors["correlation"] == 0] * 3
    pairs = results.contrasts.query("metric == 'aar'")
    assert pairs["factor"].value_counts().to_dict() == dict.fromkeys(COMMON, 8)
    aar = results.fits.groupby("condition")["aar"].mean()
    assert pairs["value"].tolist() == pytest.approx(
        aar[pairs["condition"]].to_numpy() - aar[pairs["against"]].to_numpy()
    )


def test_a_further_level_keeps_the_fits_and_a_study_without_the_key_keeps_its_seeds(project):
    plain = project.write(design=DESIGN).plan().conditions
    assert [x.seed_key for x in plain] == [x.key for x in plain]
    shared = {x.key for x in project.write(design=DESIGN, common=COMMON).plan().conditions}
    more = {x.key for x in project.write(design=DESIGN | {"n": [20, 40, 60]}, common=COMMON[::-1]).plan().conditions}
    assert len(shared) == 8 and shared < more and shared.isdisjoint(x.key for x in plain)
    with pytest.raises(dcm.InputError, match=r"\(common\): 'nn' is not a factor"):
        project.write(design=DESIGN, common=["nn"]).plan()


def test_one_core_and_two_give_the_same_rows(project):
    project.write(design=DESIGN, common=COMMON, replications=2)
    compute(project.plan(), workers=2)
    assert len(project.estimates()) == 16 and project.estimates() == project.undisturbed()
