"""How to start Snakemake on the Snakefile that this installation carries."""

import sys

from biaslab.pipeline.paths import SNAKEFILE

# `python -m snakemake`, without collecting garbage all through its imports.
_START = (
    "import gc, runpy; gc.set_threshold(100_000); "
    "runpy.run_module('snakemake', run_name='__main__', alter_sys=True)"
)
SNAKEMAKE = (sys.executable, "-P", "-c", _START, f"--snakefile={SNAKEFILE}")
