"""Files in control/ steer it. They are in no key, so they stand for what happens to a machine."""

import json
import os
import time
from itertools import count
from pathlib import Path

import numpy as np

from biaslab._progress import report_progress
from biaslab.pipeline.runner.resume import resume_folder

FACTOR = 1


def train(task):
    job, control = task.params["job"], Path("control")
    x = np.array(json.loads((task.inputs["data"].folder / "x.json").read_text()))
    np.save(task.folder / "w.npy", FACTOR * (task.seed + 1) * x ** task.params["exponent"])
    if control.is_dir():
        with (control / "started").open("a") as started:
            started.write(f"{job} {task.seed} {os.getpid()} {os.environ.get('SLURM_JOB_ID')}\n")
    if (control / f"{job}.fail").exists():
        raise ValueError("the drill went wrong")
    if (control / f"{job}.once").exists() and not (note := resume_folder(task) / "seen").exists():
        note.touch()
        raise OSError("the node was lost")
    if (control / f"{job}.overflow").exists():
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    if (control / f"{job}.eat").exists():
        eaten = b"x" * 300_000_000
        time.sleep(4 if eaten else 0)
    for step in count():
        if not (control / f"{job}.{task.seed}.hold").exists():
            break
        report_progress("train_loss", step, 1 / (step + 1))
        time.sleep(0.05)
