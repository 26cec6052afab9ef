import dcm


def with_guessers(seed, share):
    data = dcm.simulate([[1, 0], [0, 1]] * 4, n=60, random_responders=share, seed=seed)
    known = {"responses": data.responses.answers, "q": data.q, "profiles": data.profiles, "eta": data.eta}
    return known | {"extra": {"items": data.q.entries.sum(axis=0)}, "truth": {"share": data.profiles.mean(axis=0)}}


def subscores(responses, q, extra, cut):
    mastery = (responses.answers == 1).astype(float) @ q.entries > cut * extra["items"]
    return {"mastery": mastery, "estimates": {"share": mastery.mean(axis=0)}}
