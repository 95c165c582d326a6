from ._api import Audit as Audit
from ._api import run_audit as run_audit
from ._model import AuditedModel as AuditedModel
from ._model import load_model as load_model
