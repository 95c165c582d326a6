from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


# config/config.yaml, under whatever --configfile and --config set, validated.
schedule = load_schedule(config)


rule all:
    input:
        TRACKED,


include: "rules/stages.smk"
include: "rules/export.smk"
include: "rules/audit.smk"
include: "rules/track.smk"
