from .diversity import MistakeDiversity as MistakeDiversity
from .diversity import logit_correlation as logit_correlation
from .diversity import mistake_diversity as mistake_diversity
from .mixing import MixingMetrics as MixingMetrics
from .mixing import mixing_metrics as mixing_metrics
from .separability import linear_separability as linear_separability
from .spectrum import effective_rank as effective_rank
