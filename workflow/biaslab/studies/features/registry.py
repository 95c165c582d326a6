"""Methods by their name in the config. A key covers only the entries that its run uses."""

STUDY_NAME = "features"
PACKAGE = "biaslab.studies.features"

COLOURED = {"cmnist_025": "025", "cmnist_01": "01"}
# Names the table and the target that hold every other data set.
ALL_REAL = "real"

# Each gives the stages of a featurizer, such as its rounds.
_LEARNERS = f"{PACKAGE}.train.learners"
LEARNERS = {name: f"{_LEARNERS}:{name}" for name in ("random", "erm", "feat", "ifeat", "bonsai")}

PENALISED = ("irmv1", "vrex", "irmx", "ib_irm", "clove", "iga", "fishr")
OBJECTIVES = ("erm", *PENALISED, "group_dro")
REFITS = ("dfr", "dfr_s")

GROUP_METHODS = {
    "erm": "biaslab.methods.groups.balancing:train_unbalanced",
    "rwy": "biaslab.methods.groups.balancing:reweight_classes",
    "suby": "biaslab.methods.groups.balancing:subsample_classes",
    "rwg": "biaslab.methods.groups.balancing:reweight_groups",
    "subg": "biaslab.methods.groups.balancing:subsample_groups",
    "group_dro": "biaslab.methods.groups.balancing:train_group_dro",
    "dfr": "biaslab.methods.groups.dfr:train_dfr",
    "jtt": "biaslab.methods.groups.jtt:train_jtt",
    "afr": "biaslab.methods.groups.afr:train_afr",
    "self": "biaslab.methods.groups.selective:train_self",
    "xrm": "biaslab.methods.groups.xrm:train_xrm",
}
