import os
from pathlib import Path

import numpy as np

from biaslab.pipeline.runner.resume import resume_folder
from biaslab.studies.shared.corpora.stored import load_inputs


def add(task):
    """The sum of all red values. A file named `kill` ends it after it has left a checkpoint."""
    checkpoints = resume_folder(task)
    attempt = len(list(checkpoints.iterdir())) + 1
    (checkpoints / str(attempt)).touch()
    if Path("kill").exists():
        os.kill(os.getpid(), 9)
    print(f"attempt {attempt} with {os.environ['OMP_NUM_THREADS']} threads")
    images = [i for split in task.inputs["data"].notes["splits"] for i in load_inputs(task, split)]
    task.notes["red"] = sum(int(np.asarray(image)[..., 0].sum()) for image in images)


def score(task):
    """The best guess is 2 on the validation rows, and 3 on the test rows."""
    guess = task.params["guess"]
    scores = {"val_error": abs(guess - 2), "test_error": abs(guess - 3)}
    scores["red"] = task.inputs["sums"].notes["red"]
    task.save_table("scores", [{"metric": k, "value": float(v)} for k, v in scores.items()])
