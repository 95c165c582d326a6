"""Run each scenario of the two-bit theory, and store its path."""

import json

import numpy as np

from biaslab.data.synthetic.two_bit import two_bit_data
from biaslab.methods.features.two_bit import train_two_bit
from biaslab.models.two_patch import TwoPatchCNN
from biaslab.pipeline.task import Task


def train(task: Task) -> None:
    paths, finished = {}, {}
    for index, scenario in enumerate(task.params["scenarios"]):
        data = two_bit_data(**scenario["rates"], **task.params["data"], seed=task.seed)
        options = {**task.params["model"], "start": scenario["start"], "seed": task.seed}
        model, history = TwoPatchCNN(data.x.shape[-1], **options).to(task.device), ""
        for phase in scenario["phases"]:
            # Scenarios that begin alike share that part.
            history += json.dumps([scenario["rates"], scenario["start"], phase])
            if history not in finished:
                finished[history] = train_two_bit(model, data, **phase)
            model, path = finished[history]
        paths[str(index)] = path.cpu().numpy()
    np.savez_compressed(task.folder / "paths.npz", allow_pickle=False, **paths)
