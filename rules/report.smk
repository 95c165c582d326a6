for study in outline.studies_with("figure"):

    rule:
        """Draw figures from the measurements."""
        name:
            f"figure_{study}"
        input:
            upstream_jobs(study, "figure"),
        output:
            runs=jobs.output(study, "figure", "{job}"),
        log:
            jobs.log(study, "figure", "{job}"),
        priority: 1
        group:
            short_jobs(study, "figure")
        conda:
            "../environment.yml"
        threads: job_need(study, "figure", "threads")
        resources:
            **job_resources(study, "figure"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} &> {log:q}"


for study in outline.studies_with("report"):

    rule:
        """Write tables and metrics.csv, judge the claims, or put the page together."""
        name:
            f"report_{study}"
        input:
            upstream_jobs(study, "report"),
        output:
            runs=jobs.output(study, "report", "{job}"),
        log:
            jobs.log(study, "report", "{job}"),
        group:
            short_jobs(study, "report")
        conda:
            "../environment.yml"
        threads: job_need(study, "report", "threads")
        resources:
            **job_resources(study, "report"),
        params:
            command=job_command,
            summary=job_summary,
        message:
            JOB_MESSAGE
        shell:
            "{params.command} &> {log:q}"
