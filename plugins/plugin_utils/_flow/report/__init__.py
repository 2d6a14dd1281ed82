"""What a run prints: the plan, the closing table and each host's last word. `folding` makes all of it fit."""

from .closing_table import table
from .folding import folded, printable
from .last_task import task_result
from .plan import plan_text

__all__ = ["folded", "plan_text", "printable", "table", "task_result"]
