"""The first layer over training: its effective rank, and how far it moved."""

from safetensors.torch import load_file

from biaslab.metrics.spectrum import effective_rank
from biaslab.pipeline.task import Task


def weights(task: Task) -> None:
    stored = load_file(task.inputs["model"].folder / "snapshots.safetensors")
    start, curves = stored["0"], []
    for step in sorted(map(int, stored)):
        weight = stored[str(step)]
        # The last step's values stay, as the final ones.
        task.metrics["effective_rank"] = effective_rank(weight)
        if start.any():
            task.metrics["weight_movement"] = float((weight - start).norm() / start.norm())
        curves += [
            {"metric": f"by_step/{name}", "step": step, "value": value}
            for name, value in task.metrics.items()
        ]
    task.save_table("curves", curves)
    task.save_table("scores", [{"metric": k, "value": v} for k, v in task.metrics.items()])
