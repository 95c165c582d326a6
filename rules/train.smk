# Earlier stages have priority, so that no long training job is left to run alone at the end.
for study in outline.studies_with("train"):

    rule:
        """Train algorithms for each seed, and store the models that validation chooses."""
        name:
            f"train_{study}"
        input:
            upstream_jobs(study, "train"),
        output:
            runs=jobs.output(study, "train", "{job}"),
        log:
            jobs.log(study, "train", "{job}"),
        priority: 3
        conda:
            "../environment.yml"
        threads: job_need(study, "train", "threads")
        resources:
            **job_resources(study, "train"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} &> {log:q}"


for study in outline.studies_with("evaluate"):

    rule:
        """Measure stored models on the test rows, which training never opens."""
        name:
            f"evaluate_{study}"
        input:
            upstream_jobs(study, "evaluate"),
        output:
            runs=jobs.output(study, "evaluate", "{job}"),
        log:
            jobs.log(study, "evaluate", "{job}"),
        priority: 2
        conda:
            "../environment.yml"
        threads: job_need(study, "evaluate", "threads")
        resources:
            **job_resources(study, "evaluate"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} &> {log:q}"
