"""This is the estimator of song_missing_answers.yaml. Like the paper's, it does not see the proxy variable."""

import numpy as np

import dcm


def fit(responses, q, as_wrong):
    answers = np.where(responses.answers == 2, 0 if as_wrong else np.nan, responses.answers)
    return dcm.fit(answers, q, method="em", threads=1)
