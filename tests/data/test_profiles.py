import pickle

import numpy as np
import pytest

from dcm.data import BUILT_IN, all_profiles, permitted, profile_labels, read_q
from dcm.errors import InputError


def test_bit_k_of_a_class_is_attribute_k():
    assert profile_labels(all_profiles(2)) == ["00", "10", "01", "11"]
    assert (all_profiles(11) @ (1 << np.arange(11)) == np.arange(2048)).all()


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_profile_falls_in_the_group_that_its_required_attributes_spell(name):
    q = read_q(name)
    profiles = np.random.default_rng(1).integers(2, size=(20, q.n_attributes), dtype=np.uint8)
    positions = q.groups_of(profiles)
    assert ((q.offsets[:-1] <= positions) & (positions < q.offsets[1:])).all()
    for j, required in enumerate(q.required):
        assert [q.group_labels[h] for h in positions[:, j]] == profile_labels(profiles[:, required])


def test_equal_contents_share_one_object():
    entries = np.eye(3)
    q = read_q(entries)
    assert q is read_q(entries.astype(bool)) is pickle.loads(pickle.dumps(q))
    entries[0, 1] = 1
    assert read_q(entries) != q
    assert q.entries[0, 1] == 0


def test_a_hierarchy_is_transitive():
    prerequisites = read_q("k3").coding.prerequisites([("A2", "A3"), ("A1", "A2")])
    assert (prerequisites == np.triu(np.ones((3, 3)), 1)).all()
    profiles = all_profiles(3)
    assert profile_labels(profiles[permitted(profiles, prerequisites)]) == ["000", "100", "110", "111"]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("A1", "A2"), ("A2", "A3"), ("A3", "A1")], "cycle"),
        ([("A1", "A1")], "cycle"),
        ([("a1", "A2")], "Did you mean 'A1'"),
        (("A1", "A2"), "expected pairs"),
    ],
)
def test_bad_hierarchies(pairs, message):
    with pytest.raises(InputError, match=message):
        read_q("k3").coding.prerequisites(pairs)
