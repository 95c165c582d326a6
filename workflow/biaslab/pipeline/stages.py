"""The stages that a result goes through, in order."""

STAGES = ("download", "generate", "extract", "train", "evaluate", "figure", "report")
# Only these ask for a GPU. The others use one if it is there.
GPU_STAGES = ("extract", "train")
# A cluster gets several jobs of these at once.
SHORT_STAGES = ("generate", "figure", "report")
