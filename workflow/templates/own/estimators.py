import numpy as np

from dcm.data import all_profiles


def nearest_pattern(responses, q, slip_weight=1):
    """Give each person the profile whose ideal DINA answers are nearest to theirs.

    `responses.answers` is persons × items of 0, 1 and 2 (missing), and `q.entries` is items × attributes.
    Return what you estimate, such as `mastery`, `eta`, `pi`, `loglik` and `converged`, or the result of `dcm.fit`.
    """
    profiles = all_profiles(q.n_attributes)
    ideal = (profiles[:, None, :] >= q.entries).all(axis=2).astype(float)
    guesses = (responses.answers == 1) @ (1 - ideal).T
    slips = (responses.answers == 0) @ ideal.T
    return {"mastery": profiles[np.argmin(guesses + slip_weight * slips, axis=1)]}
