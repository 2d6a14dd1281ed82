# Former names, until their callers have moved.
from .catalogue import load as load_catalogue
from .state import model_name, model_names, models

__all__ = ["load_catalogue", "model_name", "model_names", "models"]
