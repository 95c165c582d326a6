"""Compute a plan's runs in this process, on generated data and tiny backbones.

Snakemake starts a process for each job, and their imports would cost far more than these runs.
"""

import json
import re
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
from layouts import write_layout
from snakemake.utils import update_config
from tiny_backbones import write_tiny_resnet, write_tiny_text_encoder

from biaslab.data.published.catalogue import SOURCES
from biaslab.pipeline.config.loading import load_config
from biaslab.pipeline.paths import STORE
from biaslab.pipeline.plan.jobs import Job
from biaslab.pipeline.plan.search import plan_studies
from biaslab.pipeline.plan.spec import with_inputs
from biaslab.pipeline.runner.job import run_job
from biaslab.pipeline.stages import STAGES
from biaslab.pipeline.store.exports import planned_exports
from biaslab.studies.registry import load_studies


def planned(*overlays):
    """Each study's plan, under overlays that add up as several --configfile do."""
    studies, merged = load_studies(), {}
    for overlay in overlays:
        update_config(merged, overlay)
    config = load_config(merged, {name: study.settings for name, study in studies.items()})
    return plan_studies(config, studies)


def exports_of(plans):
    return planned_exports(run for plan in plans.values() for run in plan.runs)


def build(folder, targets, *overlays):
    """Each target's stored file. Whatever would be downloaded is generated in its place."""
    unverified = {"datasets": {name: {"verify": False} for name in SOURCES}}

    @cache
    def tiny_model(name, revision=None):
        reads_text = re.search("bert|minilm", name, re.IGNORECASE)
        write = write_tiny_text_encoder if reads_text else write_tiny_resnet
        return write(folder / "hub" / name)

    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("biaslab.studies.shared.backbones.download.hub_folder", tiny_model)
        patch.setattr("biaslab.data.published.downloads.transfer", _refuse)
        exports = exports_of(planned(unverified, *overlays))
        runs = with_inputs(exports[target].run for target in targets)
        for run in runs:
            if run.stage == "download" and "source" in run.params:
                write_layout(run.params["source"], folder / "data")
        job = Job("all", "all", "all", sorted(runs, key=lambda run: STAGES.index(run.stage)))
        run_job(json.loads(json.dumps(job.order((), (), []))))
    stored = {target: Path(exports[target].run.folder, exports[target].file) for target in targets}
    return {target: folder / STORE / path for target, path in stored.items()}


def _refuse(address, *_, **__):
    pytest.fail(f"A test asked for {address}.")
