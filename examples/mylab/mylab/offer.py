"""Every run imports this, so it imports no torch."""

from pydantic import Field

from biaslab.extend import Method, Settings


class DecayedRwg(Settings):
    l2: list[float] = Field(default=[0.001, 0.1])


DECAYED_RWG = Method("mylab.decayed_rwg:train", options=DecayedRwg, group_labels="training")
