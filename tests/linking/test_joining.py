"""Calibrations that were never linked are joined by their standards."""

import numpy as np

import dcm


def test_separate_calibrations_of_continuous_skills_are_put_on_one_scale(years, first_in_degrees):
    """The second sample is much abler, so its own scale puts like items 0.8 lower. Both have the same cut."""
    twins = years.old.rename(index=lambda name: name.replace("a", "c"))
    data, cuts = years.answers(twins, 1000, 30, mean=0.8, continuous=True), tuple(first_in_degrees.cuts()["cut"])
    other = dcm.fit(data, twins[list(years.q_old)], cuts=cuts)
    both = dcm.fit(data[:200], other.q, fixed=[first_in_degrees, other], drift="keep", kept=32)
    first, own, joined = (model.item_curves()["location"].mean() for model in (first_in_degrees, other, both))
    assert first - own > 0.5 and abs(first - joined) < 0.2
    np.testing.assert_allclose(both.cuts()["threshold"], first_in_degrees.cuts()["threshold"], atol=1e-5)
