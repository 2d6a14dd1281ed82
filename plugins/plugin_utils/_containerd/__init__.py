"""Planning containerd's configuration on the controller."""

from ._edit import Edit, edit
from ._plan import MODULE, ConfigEdit, Planned, plan
from ._wanted import Handler, Wanted

__all__ = ["MODULE", "ConfigEdit", "Edit", "Handler", "Planned", "Wanted", "edit", "plan"]
