from dcm.study import call_r  # It calls one function of an R script, and converts the arguments and the result.


def draw(seed, n, slope):
    return call_r("model.R", "draw", n=n, slope=slope)


def subscores(responses, q, extra, cut):
    return call_r("model.R", "subscores", answers=responses, q=q, hours=extra["hours"], cut=cut)
