"""Store a set of the catalogue."""

from biaslab.data._inputs import ImageFiles
from biaslab.data.published.catalogue import defining_files
from biaslab.data.published.loading import load_corpus
from biaslab.pipeline.task import Task
from biaslab.studies.shared.corpora.generate import store_corpus, tree
from biaslab.studies.shared.corpora.places import data_folders, searched_places

# Each watched file costs a system call at every load, and nobody edits ImageNet in place.
_MOST_WATCHED = 50_000


def generate(task: Task) -> None:
    name, folders = task.params["source"], data_folders(task)
    corpus = load_corpus(name, folders, **task.params["options"])
    copied = not isinstance(corpus.splits["train"].inputs, ImageFiles)
    read = [path for top in defining_files(name, folders) for path in tree(top, files=copied)]
    store_corpus(task, corpus, [*searched_places(name, folders), *read], _MOST_WATCHED)
