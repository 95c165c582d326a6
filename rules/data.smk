# What several studies use belongs to the study `shared`.
for study in outline.studies_with("download"):

    rule:
        """Fetch a published data set or a backbone. It runs locally, so nodes need no network."""
        name:
            f"download_{study}"
        input:
            upstream_jobs(study, "download"),
        output:
            runs=jobs.output(study, "download", "{job}"),
        log:
            jobs.log(study, "download", "{job}"),
        priority: 6
        localrule: True
        conda:
            "../environment.yml"
        threads: job_need(study, "download", "threads")
        resources:
            **job_resources(study, "download"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} 2>&1 | tee {log:q} >&2"


for study in outline.studies_with("generate"):

    rule:
        """Draw synthetic problems, or read a data set and store its splits."""
        name:
            f"generate_{study}"
        input:
            upstream_jobs(study, "generate"),
        output:
            runs=jobs.output(study, "generate", "{job}"),
        log:
            jobs.log(study, "generate", "{job}"),
        priority: 5
        group:
            short_jobs(study, "generate")
        conda:
            "../environment.yml"
        threads: job_need(study, "generate", "threads")
        resources:
            **job_resources(study, "generate"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} &> {log:q}"


for study in outline.studies_with("extract"):

    rule:
        """Encode one shard of a data set with a frozen backbone."""
        name:
            f"extract_{study}"
        input:
            upstream_jobs(study, "extract"),
        output:
            runs=jobs.output(study, "extract", "{job}"),
        log:
            jobs.log(study, "extract", "{job}"),
        priority: 4
        conda:
            "../environment.yml"
        threads: job_need(study, "extract", "threads")
        resources:
            **job_resources(study, "extract"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} 2>&1 | tee {log:q} >&2"
