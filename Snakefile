from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


# config/config.yaml, under whatever --configfile and --config set, validated.
build, dispatcher = load_build(config)
outline = dispatcher.outline


rule all:
    """Every study and audit, the report, and their runs in MLflow."""
    input:
        TRACKED,


include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/report.smk"
include: "rules/export.smk"
include: "rules/audit.smk"
include: "rules/track.smk"
