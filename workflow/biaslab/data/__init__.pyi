from .collage import digit_collage as digit_collage
from .dataset import Dataset as Dataset
from .dataset import Split as Split
from .digits import mnist_digits as mnist_digits
from .ifm import independent_features as independent_features
from .ifm import point_masses as point_masses
from .slabs import slab_set as slab_set
