rule generate:
    """Draw and store the data sets that one estimation job lacks."""
    output:
        f"{RUN_PATTERN}/{{job,generate-[0-9.]+}}.done",
    log:
        f"{RUN_PATTERN}/{{job,generate-[0-9.]+}}.log",
    resources:
        runtime=study.minutes,
        mem_mb=study.megabytes,
    params:
        folder=study.folder,
    shell:
        "{STEP_COMMAND:q} {params.folder:q} {wildcards.job}"
