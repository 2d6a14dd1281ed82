# Former names, until their callers have moved.
from .installers import toolkits_in_the_way as in_the_way

__all__ = ["in_the_way"]
