rule track:
    """Publish the runs that MLflow lacks."""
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


for target in outline.targets:

    rule:
        """A study, a part of one or an algorithm: its files, the report and its runs in MLflow."""
        name:
            target
        input:
            TRACKED,


rule unknown_part:
    """Say what a study offers, in place of a target that it lacks."""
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


# For a workflow that uses this one as a module and sets no hook, as Snakedeploy writes them.
if not engine.is_main:
    engine.add_hooks(onstart=on_start, onerror=on_error, onsuccess=on_success)
