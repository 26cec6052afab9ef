import numpy as np

import dcm


def with_guessers(seed, share):
    settings = {"q": "k4_j16"}
    data = dcm.simulate(f"{settings['q']}", n=60, seed=seed)
    answers = data.responses.answers.copy()
    count = round(share * 60)
    answers[:count] = np.random.default_rng(seed).random((count, 16)) < 0.25
    return {"responses": answers, "q": data.q, "profiles": data.profiles, "eta": data.eta}


def subscores(responses, q, cut):
    right = (responses.answers == 1).astype(float) @ q.entries
    return {"mastery": right > cut * q.entries.sum(axis=0)}
