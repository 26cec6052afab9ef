rule report:
    """Write the offline report, with its tables and figures."""
    input:
        SUMMARIES,
    output:
        f"{RESULTS}/report.html",
        study.exports,
    log:
        f"{RESULTS}/logs/report.log",
    localrule: study.is_light
    resources:
        runtime=study.summary_minutes,
        mem_mb=study.summary_megabytes,
    params:
        step="report",
    run:
        study.take_step(wildcards, params.step)


rule partial:
    """Summarise and report whatever is stored, without waiting for the other fits."""
    input:
        f"{study.results}/jobs/partial.done",
    localrule: True


use rule report as partial_report with:
    input:
        [],
    output:
        temp(touch(f"{RESULTS}/jobs/partial.done")),
    log:
        f"{RESULTS}/logs/partial.log",
    params:
        step="partial",
