rule track:
    input:
        track_inputs,
    output:
        touch(TRACKED),
    log:
        "results/logs/track.log",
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
for study in schedule.plans:

    rule:
        name:
            study
        input:
            TRACKED,


onstart:
    start()


onerror:
    publish_failures()


onsuccess:
    say_where_to_look()
