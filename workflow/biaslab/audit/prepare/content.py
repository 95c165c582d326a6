"""Store a table's images or texts alone, so that audits of one file share their features."""

from typing import Any

import numpy as np

from biaslab.audit.prepare.files import find_images, open_table
from biaslab.audit.prepare.stored import SURVEY
from biaslab.data._inputs import ImageFiles, Texts
from biaslab.data.corpus import Corpus, Examples
from biaslab.data.own.image_survey import survey_images
from biaslab.pipeline.task import Task
from biaslab.studies.shared.corpora.generate import store_corpus
from biaslab.tables.cells import cells_of


def store_content(task: Task) -> None:
    """Every row of the file, in order, as the split `train`."""
    params, column = task.params, task.params["column"]
    frame = open_table(params, [column])
    inputs: Any
    if params["kind"] == "image":
        root, paths = find_images(frame, column, params["file"], params.get("root"))
        survey = survey_images(root, paths)
        np.savez(
            task.folder / SURVEY,
            **vars(survey.copies),
            summaries=survey.summaries,
            white=survey.white,
        )
        inputs = ImageFiles(root, paths, survey.white)
    else:
        root, inputs = None, Texts(cells_of(frame[column]).by_row())
    rows = Examples(inputs, np.zeros(len(frame), np.int64))
    store_corpus(task, Corpus(params["kind"], {"train": rows}, (), root=root), [])
