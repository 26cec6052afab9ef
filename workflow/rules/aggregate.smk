rule aggregate:
    """Summarise the stored rows of the fits that the study asks for."""
    input:
        lambda wildcards: study.all_fits(checkpoints),
    output:
        SUMMARIES,
        study.summarised,
    log:
        f"{RESULTS}/logs/aggregate.log",
    localrule: study.is_light
    resources:
        runtime=study.summary_minutes,
        mem_mb=study.summary_megabytes,
    run:
        study.take_step(wildcards, "aggregate")
