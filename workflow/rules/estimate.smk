rule compile:
    """Fill the compile cache once, before many cold workers each would."""
    output:
        touch(f"{RUN_PATTERN}/{{job,compile-[a-z]+}}.done"),
    log:
        f"{RUN_PATTERN}/{{job,compile-[a-z]+}}.log",
    resources:
        runtime=min(20, study.limits.max_minutes),
        mem_mb=min(2000, study.limits.max_mb),
    params:
        folder=study.folder,
    shell:
        "{STEP_COMMAND:q} {params.folder:q} {wildcards.job}"


rule estimate:
    """Fit blocks of replications on a Dask cluster: one that the job starts, or the user's."""
    input:
        study.before,
    output:
        f"{RUN_PATTERN}/{{job,estimate-[0-9]+}}.done",
    log:
        f"{RUN_PATTERN}/{{job,estimate-[0-9]+}}.log",
    threads: 1 if study.scheduler_file else study.cores
    resources:
        runtime=study.minutes,
        mem_mb=study.megabytes,
    params:
        folder=study.folder,
        scheduler_file=study.scheduler_file,
    shell:
        "{STEP_COMMAND:q} {params.folder:q} {wildcards.job} {threads} {params.scheduler_file:q}"
