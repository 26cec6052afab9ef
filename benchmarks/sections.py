"""Every section, in the order of docs/speed.md. Each takes a Bench and gives Markdown."""

from benchmarks import analysis, cores, em, limits, samplers, width

SECTIONS = {
    section.__name__: section
    for section in (
        em.grid,
        em.iteration,
        em.timss,
        em.default,
        em.acceleration,
        samplers.highdim,
        samplers.sweeps,
        analysis.analysis,
        cores.study,
        cores.threads,
        limits.loops,
        limits.growth,
        limits.cold,
        width.width,
    )
}
