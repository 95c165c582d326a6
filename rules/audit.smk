rule export_audit:
    """Copy an audit's report, summary and model into its folder, which may be anywhere."""
    input:
        audit_inputs,
    output:
        touch(delivered("{job}")),
    log:
        jobs.log("audit", "export", "{job}"),
    localrule: True
    conda:
        "../environment.yml"
    params:
        command=delivery_command,
    message:
        "export_audit {wildcards.job}"
    shell:
        "{params.command} 2> {log:q}"
