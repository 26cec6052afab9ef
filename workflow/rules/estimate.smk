rule estimate:
    """Draw and fit replications on a Dask cluster: one that the job starts, or the user's.

    The rows go to the store, which keeps them whatever becomes of the job. The output says that all are there.
    A job is named by all that decides its numbers, so the age of its inputs does not count.
    """
    input:
        ancient(study.sources),
    output:
        f"{RESULTS}/jobs/estimate-{{job}}.done",
    log:
        f"{RESULTS}/logs/estimate-{{job}}.log",
    threads: study.threads
    resources:
        runtime=study.minutes,
        mem_mb=study.megabytes,
    params:
        command=list(STEP_COMMAND),
        results=RESULTS,
        scheduler_file=study.scheduler_file,
        flags=study.flags,
    shell:
        "{params.command:q} {params.results:q} estimate-{wildcards.job} {threads} {params.scheduler_file:q}"
        " {params.flags} >{log:q} 2>&1"


checkpoint decide:
    """Under `replications: {until: ...}`, find the conditions that need more."""
    input:
        study.before_decision,
    output:
        f"{RESULTS}/jobs/decide-{{job}}.done",
    log:
        f"{RESULTS}/logs/decide-{{job}}.log",
    localrule: study.is_light
    resources:
        runtime=study.summary_minutes,
        mem_mb=study.summary_megabytes,
    run:
        study.take_step(wildcards, f"decide-{wildcards.job}")
