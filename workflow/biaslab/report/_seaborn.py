"""seaborn without scipy, which it can do without and which takes half of its import."""

import sys

_HIDDEN = [name for name in ("scipy.stats", "scipy.cluster") if name not in sys.modules]

# A None in sys.modules makes an import fail, as if the module were not installed.
sys.modules.update(dict.fromkeys(_HIDDEN))  # type: ignore[arg-type]
try:
    import seaborn as sns  # noqa: F401
finally:
    for _name in _HIDDEN:
        del sys.modules[_name]
