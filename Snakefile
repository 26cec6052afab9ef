# Runs or resumes a Monte Carlo study: config.yaml, or the file given with --configfile.

from dcm.pipeline.workflow import RUN_PATTERN, STEP_COMMAND, StudyWorkflow

study = StudyWorkflow(workflow)


rule all:
    input:
        f"{study.results}/fits.parquet",
        f"{study.results}/summary.parquet",
        f"{study.results}/report.html",
        study.summarised,
    localrule: True


include: "workflow/rules/generate.smk"
include: "workflow/rules/estimate.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/report.smk"


onstart:
    study.begin()


onsuccess:
    study.succeed()


onerror:
    study.fail()
