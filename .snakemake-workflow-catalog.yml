# How the Snakemake workflow catalog shows this workflow's use.
usage:
  mandatory-flags:
    desc: >-
      No flag is needed. Jobs run in Snakemake's own environment, so install biaslab there first,
      from environment.yml or with pip, and leave out --sdm.
    flags: ""
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
    report: true
