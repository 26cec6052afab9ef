rule aggregate:
    """Summarise the stored rows of the fits that the study asks for."""
    input:
        study.receipts,
    output:
        f"{study.results}/fits.parquet",
        f"{study.results}/summary.parquet",
        [touch(path) for path in study.summarised],
    log:
        f"{study.run_folder}/aggregate.log",
    localrule: True
    shell:
        "{STEP_COMMAND:q} {study.run_folder:q} aggregate"
