"""Every section. Each takes a Bench and gives Markdown."""

from benchmarks import (
    analysis,
    assessments,
    baseline,
    cores,
    degrees,
    em,
    forms,
    learning,
    limits,
    logs,
    samplers,
    variational,
    waiting,
    width,
)

SECTIONS = {
    section.__name__: section
    for section in (
        em.grid,
        em.iteration,
        em.timss07,
        em.timss11,
        em.default,
        degrees.degrees,
        degrees.held_out,
        em.search,
        em.acceleration,
        samplers.sim_k15,
        samplers.sim_k20,
        samplers.sweeps,
        variational.variational,
        analysis.families,
        analysis.analysis,
        assessments.assessments,
        forms.forms,
        learning.learning,
        learning.estq,
        cores.study,
        cores.threads,
        cores.starts,
        limits.loops,
        limits.growth,
        limits.memory,
        logs.logs,
        logs.assistments,
        waiting.waiting,
        width.width,
        baseline.baseline,
    )
}
