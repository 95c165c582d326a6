rule track:
    input:
        track_inputs,
    output:
        touch(TRACKED),
    log:
        "results/logs/track.log",
    retries: 0
    localrule: True
    conda:
        "../environment.yml"
    params:
        command=publish_command,
    message:
        "track: publish to MLflow"
    shell:
        "{params.command} > {log:q} 2>&1"


# A study's name is a target: its files, the report and its runs in MLflow.
# So is each part that its plan offers, such as one data set.
for target in outline.targets:

    rule:
        name:
            target
        input:
            TRACKED,


rule unknown_part:
    input:
        refuse_part,
    output:
        "{target}",
    wildcard_constraints:
        target=rf"(?:{one_of(outline.plans)}|audit)_\w+",


onstart:
    on_start()


onerror:
    on_error()


onsuccess:
    on_success()


if not workflow.modifier.is_main_snakefile():
    lend_hooks()
