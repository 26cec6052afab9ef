"""The verdict on what a diagnosis adds must not turn on the seed."""

import dcm


def test_no_seed_finds_that_the_attributes_of_ecpe_add_to_its_total_score(reference_data):
    files = (reference_data / "ecpe" / name for name in ("responses.csv", "q.csv"))
    responses, q = dcm.data.read_data(*files)
    assert not any(dcm.fit(responses, q, seed=seed).added_value()["adds"].any() for seed in range(4))
