# Runs or resumes a Monte Carlo study: config.yaml, or the file given with --configfile.

from dcm.study.run.job_main import STEP_COMMAND
from dcm.study.run.workflow import RESULTS, SUMMARIES, study_workflow

study = study_workflow(workflow, config, workflow.snakefile)


wildcard_constraints:
    study=study.name_pattern,
    job="[0-9a-f]+",


rule all:
    input:
        study.targets,
    localrule: True


include: "workflow/rules/estimate.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/report.smk"


onstart:
    study.begin()


onsuccess:
    study.end(succeeded=True)


onerror:
    study.end(succeeded=False)
