rule report:
    """Write the offline report, with its tables and figures."""
    input:
        f"{study.results}/fits.parquet",
        f"{study.results}/summary.parquet",
    output:
        f"{study.results}/report.html",
    log:
        f"{study.run_folder}/report.log",
    localrule: True
    shell:
        "{STEP_COMMAND:q} {study.run_folder:q} report"
