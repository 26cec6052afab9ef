"""Variational Bayes against R's variationalDCM, under the same priors."""

from functools import partial

import numpy as np

from benchmarks.bench import Bench, Row, race, simulated, table
from benchmarks.peers import Call
from benchmarks.timing import best_time

_CALL = "variationalDCM::variationalDCM(Y, Q, '{}', verbose=FALSE)"
_OUTCOMES = {
    "satu_dcm": "list(items=unname(unlist(fit$model_params$theta_est)), pi=fit$pi_est)",
    "dina": "list(items=unname(c(fit$model_params$g_est, fit$model_params$s_est)), pi=fit$pi_est)",
}


def variational(bench: Bench) -> str:
    """`vb` against variationalDCM, each to its own default tolerance, under the peer's default priors."""
    rows: list[Row] = []
    for k, n_items, n in bench.size([(3, 15, 500), (5, 30, 1000), (7, 42, 3000)], [(3, 12, 100)]):
        for model, theirs in (("gdina", "satu_dcm"), ("dina", "dina")):
            case = simulated("random", n, k=k, n_items=n_items, model=model)
            call = Call("variationalDCM", theirs, _CALL.format(theirs), _OUTCOMES[theirs])
            peer = bench.peers.fastest([call], case.tables)
            ours, fit = best_time(partial(case.fit, method="vb", model=model, graded_prior=model == "gdina"))
            items = fit.eta if model == "gdina" else fit.guess_slip()[["guess", "slip"]].to_numpy().ravel("F")
            gap = np.abs(np.r_[items - peer.outcome["items"], fit.pi[0] - peer.outcome["pi"]]).max()
            rows.append(
                {"Model": model, "K": k, "Items": n_items, "N": f"{n:,}"}
                | race(ours, peer.seconds)
                | {"Largest difference": f"{gap:.4f}"}
            )
    return table(rows)
