# Former names, until their callers have moved.
from .catalogue import doubt, ending, kind, release, title

__all__ = ["doubt", "ending", "kind", "release", "title"]
