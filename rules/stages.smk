# generate_<study>, train_<study>, evaluate_<study>, figure_<study> and report_<study>.
# download_shared, generate_shared and extract_shared make what several studies use.
# A job computes those of its runs that the store lacks.
for study, stage in outline.stages:

    rule:
        name:
            f"{stage}_{study}"
        input:
            job_inputs(study, stage),
        output:
            touch(jobs.receipt(study, stage, "{job}")),
        log:
            jobs.log(study, stage, "{job}"),
        # Earlier stages go first, so that no long training job is left to run alone at the end.
        priority: -STAGES.index(stage)
        group:
            job_group(study, stage)
        # Compute nodes need no network.
        localrule: stage == "download"
        conda:
            "../environment.yml"
        threads: job_need(study, stage, "threads")
        resources:
            **job_resources(study, stage),
        params:
            command=job_command,
            summary=job_summary,
            # These two report their progress, which is shown as well as logged.
            into="2>&1 | tee" if stage in ("download", "extract") else "&>",
        message:
            "{rule} {wildcards.job}: {params.summary} "
            "(threads={threads}, mem_mb={resources.mem_mb}, runtime={resources.runtime})"
        shell:
            "{params.command} {params.into} {log:q}"
