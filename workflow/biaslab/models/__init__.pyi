from .ensemble import Ensemble as Ensemble
from .network import Network as Network
from .ntk import PointMassNTK as PointMassNTK
from .ntk import relu_ntk as relu_ntk
