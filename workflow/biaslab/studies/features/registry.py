"""The study's own names. Its methods are those of the one registry."""

STUDY_NAME = "features"
PACKAGE = "biaslab.studies.features"

COLOURED = {"cmnist_025": "025", "cmnist_01": "01"}
COLOURED_METRIC = "worst_environment_accuracy"
# Names the table and the target that hold every other data set.
ALL_REAL = "real"

REFITS = ("dfr", "dfr_s")
# What DFR-s is scored by: the accuracy on the value of the attribute that it finds hardest.
PROBE_METRIC = "worst_attribute_accuracy"
# Their options have sections of their own, outside `groups`.
ROUND_BY_ROUND = ("feat", "ifeat", "bonsai")
