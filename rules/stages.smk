# generate_<study>, train_<study>, evaluate_<study>, figure_<study> and report_<study>.
# A job computes those of its runs that the store lacks.
for study, stage in stages():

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
        conda:
            "../environment.yml"
        threads: 1
        resources:
            mem_mb=NEEDS[stage][0],
            runtime=NEEDS[stage][1],
        params:
            command=job_command,
            summary=job_summary,
        message:
            "{rule} {wildcards.job}: {params.summary}"
        shell:
            "{params.command} > {log:q} 2>&1"
