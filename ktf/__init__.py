"""Knowledge tracing on TensorFlow and Keras.

Names load on first use, so that reading a log never pays for importing TensorFlow.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from ktf.data.readers import read_log as read_log
    from ktf.errors import UserError as UserError

_HOMES = {
    "read_log": "ktf.data.readers",
    "simulate": "ktf.data.simulated",
    "Tracer": "ktf.tracer",
    "load": "ktf.tracer",
    "register": "ktf.models",
    "UserError": "ktf.errors",
}
__all__ = list(_HOMES)

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ktf' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
