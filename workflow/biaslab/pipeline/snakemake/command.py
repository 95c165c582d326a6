"""How to start Snakemake on the Snakefile that this installation carries."""

import sys

from biaslab.pipeline.paths import SNAKEFILE


def with_snakefile(module: str) -> tuple[str, ...]:
    """`python -m module`, without collecting garbage all through Snakemake's imports."""
    start = (
        "import gc, runpy; gc.set_threshold(100_000); "
        f"runpy.run_module('{module}', run_name='__main__', alter_sys=True)"
    )
    return sys.executable, "-P", "-c", start, f"--snakefile={SNAKEFILE}"


SNAKEMAKE = with_snakefile("snakemake")
