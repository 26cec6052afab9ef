from dcm.study import call_r


def gdina(responses, q, seed, model="GDINA"):
    return call_r("gdina.R", "fit_gdina", answers=responses, q=q, model=model, seed=seed)
