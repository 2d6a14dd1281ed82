"""The variables of the device_access role."""

from dataclasses import dataclass
from typing import Annotated

from ....module_utils._errors import Refusal
from . import rules

_GROUP = rules.text(r"(?!root$|video$)[a-z_][a-z0-9_-]{0,31}", "a group other than root and video")


@dataclass(frozen=True)
class Variables:
    device_access_render_group: Annotated[str, _GROUP]
    device_access_render_gid: Annotated[int | None, rules.account_id]
    device_access_video_gid: Annotated[int | None, rules.account_id]
    device_access_renumber: bool
    device_access_members: Annotated[list[str], rules.each(rules.text(r"\w[\w.@-]*", "a user name"))]


def check(settings: Variables) -> None:
    """Refuse values that contradict each other."""
    gid = settings.device_access_render_gid
    if gid is not None and gid == settings.device_access_video_gid:
        raise Refusal(f"device_access_render_gid and device_access_video_gid are both {gid}", "", "Change one")
