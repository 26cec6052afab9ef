"""How near the machine's limits the hot loops are, and how cost grows with N."""

import re
import sys
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from numba.core.dispatcher import Dispatcher
from threadpoolctl import threadpool_info

from benchmarks.bench import Bench, Row, duration, figure, ratio, simulated, table
from benchmarks.em import PEERS_RULE
from benchmarks.timing import best_time, in_fresh_process, peak_megabytes
from dcm.api.fitted_model import parts_of
from dcm.engines.sampling.sampler import Sampler

_AVX2_ALONE = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt"}
_SHORT_EM = PEERS_RULE | {"tolerance": 1e-12, "max_iterations": 30}
_HOT_KERNELS = {
    "E-step": ("dcm.kernels.estep.expectation", "expect"),
    "Sweep": ("dcm.kernels.sampler.class_sampler", "sweep"),
}


def loops(bench: Bench) -> str:
    """The E-step beside the matrix-multiply rate, time per flip, vectorisation, and AVX2 alone. Compiles twice."""
    n = bench.size(10_000, 200)
    with TemporaryDirectory() as empty_cache:  # numba shows only the assembly of what it has just compiled
        native = in_fresh_process(_hot_loops, n, DCM_CACHE_DIR=empty_cache)
        avx2 = in_fresh_process(_hot_loops, n, DCM_CACHE_DIR=empty_cache, **_AVX2_ALONE)
    square = np.random.default_rng(0).random((1024, 1024))
    blas_rate = 2 * len(square) ** 3 / best_time(partial(np.matmul, square, square))[0]
    blas = next((f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in threadpool_info()), "BLAS")
    # Three products of two operations for each person and each class that is not summed out.
    rate = 6 * n * native["E-step"]["classes"] / native["E-step"]["seconds"]
    nearness = {
        "E-step": f"{figure(rate / 1e9)} GFLOP/s, {rate / blas_rate:.0%} of the {figure(blas_rate / 1e9)} of {blas}",
        "Sweep": f"{figure(1e9 * native['Sweep']['seconds'] / (15 * n))} ns a flip",
    }
    return table(
        [
            {f"`k15`, N={n:,}": name, "Time": duration(own["seconds"]), "Rate": nearness[name]}
            | {"Vector share of float instructions": f"{own['vector share']:.0%}"}
            | {"Time with AVX2 alone": ratio(avx2[name]["seconds"] / own["seconds"])}
            for name, own in native.items()
        ]
    )


def _hot_loops(n: int) -> dict[str, dict[str, float]]:
    fit = simulated("k15", n).fit(method="emhrm", attributes="saturated", burn_in=20, kept=20, max_iterations=1)
    sampler = Sampler(fit.model, fit.responses, fit.parameters, np.random.default_rng(0))
    seconds = {
        "E-step": best_time(partial(parts_of(fit).sample.problem.likelihood.expect, fit.eta, fit.pi))[0],
        "Sweep": best_time(partial(sampler.sweep, fit.parameters, 20))[0] / 20,
    }
    found = {
        name: {"seconds": seconds[name], "vector share": _vector_share(getattr(sys.modules[module], kernel))}
        for name, (module, kernel) in _HOT_KERNELS.items()
    }
    found["E-step"]["classes"] = 2**15 / parts_of(fit).sample.problem.likelihood.counting.split.n_summed
    return found


def _vector_share(kernel: Dispatcher) -> float:
    """Of the x86 floating-point arithmetic in a kernel's code, the share that works on packed values."""
    kinds = re.findall(r"\bv(?:add|sub|mul|div|fn?m(?:add|sub)\d+)([ps])[sd]\b", "".join(kernel.inspect_asm().values()))
    return kinds.count("p") / len(kinds) if kinds else float("nan")


def growth(bench: Bench) -> str:
    """Time and memory from N = 100,000 to 1,000,000."""
    small, large = bench.size((100_000, 1_000_000), (1000, 10_000))
    emhrm = {"method": "emhrm", "attributes": "pairwise", "burn_in": 50, "kept": 50, "max_iterations": 1}
    rows: list[Row] = []
    for name, q, options in (
        ("EM, `k7`, 30 iterations", "k7", _SHORT_EM),
        ("eMHRM, `k15`, 101 iterations", "k15", emhrm),
    ):
        first, second = (in_fresh_process(_cost, {"q": q, "n": n}, options, 3) for n in (small, large))
        rows.append(
            {"Fit and classify": name, f"N={small:,}": _cost_text(first), f"N={large:,}": _cost_text(second)}
            | {"Time": ratio(second["seconds"] / first["seconds"]), "Memory": ratio(second["peak"] / first["peak"])}
        )
    return table(rows)


def memory(bench: Bench) -> str:
    """Peak memory of EM at K = 15, and of the default fit at K = 100."""
    peaks: list[Row] = []
    wide = {"q": "random", "k": 100, "n_items": 500, "n": bench.size(100_000, 500)}
    for name, design, options in (
        ("EM, 30 iterations, K=15", {"q": "k15", "n": bench.size(10_000, 200)}, _SHORT_EM),
        ("The default, K=100, 500 items", wide, {}),
    ):
        cost = in_fresh_process(_cost, design, options)
        peaks.append({"Fit and classify": f"{name}, N={design['n']:,}", "Cost": _cost_text(cost)})
    return table(peaks)


def _cost(design: dict, options: dict, runs: int = 1) -> dict[str, float]:
    import dcm

    warm = dcm.simulate(**design | {"n": 200}, correlation=0.3)
    dcm.fit(warm.responses, warm.q, threads=1, **options).classify()
    data = dcm.simulate(**design, correlation=0.3)
    seconds, _ = best_time(lambda: len(dcm.fit(data.responses, data.q, threads=1, **options).classify()), least=runs)
    return {"seconds": seconds, "peak": peak_megabytes()}


def _cost_text(cost: dict[str, float]) -> str:
    return f"{duration(cost['seconds'])}, {cost['peak']:,.0f} MB"
