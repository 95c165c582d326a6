"""Peak resident memory of training and scoring heads on stored features, at two sizes.

Run it as `python -m benchmarks.memory`. It needs 1.7 GB of temporary files, and deletes them.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

SIZES, WIDTH, CLASSES = (20_000, 200_000), 2048, 10
_SHARD_ROWS, _BLOCK_ROWS = 20_000, 1000


def write_shards(folder: Path, rows: int) -> list[Path]:
    """Gaussian classes. Row i has class i mod 10."""
    rng = np.random.default_rng(0)
    means = 0.1 * rng.standard_normal((CLASSES, WIDTH), np.float32)
    offsets = np.tile(means, (_BLOCK_ROWS // CLASSES, 1))
    paths = [folder / f"{number}.npy" for number in range(rows // _SHARD_ROWS)]
    for path in paths:
        shard = np.lib.format.open_memmap(path, "w+", np.float32, (_SHARD_ROWS, WIDTH))
        for block in np.split(shard, _SHARD_ROWS // _BLOCK_ROWS):
            block[:] = offsets + rng.standard_normal(block.shape, np.float32)
        shard.flush()
    return paths


def measure(paths: list[Path], in_memory: bool) -> tuple[float, float, float]:
    """Peak MB, seconds, and the lowest accuracy. Each call needs a process of its own."""
    import torch

    from biaslab.methods import LabelledRows, Schedule, principal_components, train_orthop
    from biaslab.metrics.mixing import mixing_metrics
    from biaslab.models._logits import accuracy
    from biaslab.models._rows import Rows, map_rows, mean_row
    from biaslab.models._stored_rows import StoredRows
    from biaslab.models.network import one_hidden_layer

    torch.set_num_threads(1)
    started = time.process_time()
    x: Rows = StoredRows(paths)
    if in_memory:
        x = map_rows(lambda rows: rows, x)
    y = torch.arange(len(x)) % CLASSES
    rows = LabelledRows(x, y)
    rich, lazy = one_hidden_layer(WIDTH, CLASSES), one_hidden_layer(WIDTH, CLASSES, regime="lazy")
    rich.projection.centre = mean_row(x)
    sgd = partial(Schedule, steps=300, batch_size=128, optimiser="sgd", warmup=0.05, decay="cosine")
    fits = [
        train_orthop(rich, rows, rows, sgd(learning_rate=1, l2=5e-5), max_rank=CLASSES),
        train_orthop(lazy, rows, rows, sgd(learning_rate=0.01), finder="refined", rank=9),
    ]
    networks = [fit.model.members[0].requires_grad_(False) for fit in fits]
    mixing_metrics(networks[0], x, principal_components(None, x, CLASSES), y=y)
    lowest = min(accuracy(map_rows(network, x), y) for network in networks)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return peak, time.process_time() - started, lowest


def main() -> None:
    # A new process starts with its parent's peak, so the parent does no work of its own.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(1, context, max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, pool:
        paths = pool.submit(write_shards, Path(folder), max(SIZES)).result()
        print(
            f"{'features':<10}{'rows':>9}{'data_mb':>9}{'peak_mb':>9}{'cpu_s':>7}{'accuracy':>10}"
        )
        for name in ("mapped", "loaded"):
            for rows in SIZES:
                job = pool.submit(measure, paths[: rows // _SHARD_ROWS], name == "loaded")
                peak, seconds, score = job.result()
                size = 4 * rows * WIDTH / 1e6
                print(
                    f"{name:<10}{rows:>9,}{size:>9,.0f}{peak:>9,.0f}{seconds:>7.0f}{score:>10.3f}"
                )


if __name__ == "__main__":
    main()
