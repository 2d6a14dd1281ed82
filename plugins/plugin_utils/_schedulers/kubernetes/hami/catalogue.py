"""What the catalogue says about one release of HAMi."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .....module_utils._errors import Refusal
from ...._components.ascend.plugin_catalogue import HamiChip, HamiPlugin, HamiVersion, location, tables
from ...._core import manual, versions
from ...._core.settings import Settings


def image(settings: Settings, name: str) -> str:
    """Return one of HAMi's images, at the mirror if there is one."""
    registry, path = location(settings, name).split("/", 1)
    return f"{settings.device_plugins_hami_image_mirror or registry}/{path}"


@dataclass(frozen=True)
class HamiRelease:
    version: str
    plugin: HamiPlugin
    chips: Mapping[str, HamiChip]
    is_untested: bool = False  # the catalogue lacks it, so it has the rows of the release before it
    sha256: str = ""

    def within(self, span: str) -> bool:
        return versions.within(self.version, span)


def release(settings: Settings) -> HamiRelease | None:
    """Return the pool's release, or None if it uses the vendors' plugins. Refuse one that the catalogue lacks."""
    if (version := settings.device_plugins_hami_version) is None:
        return None
    rows = tables(settings)
    known = sorted((row.version for row in rows["releases"]), key=versions.key)
    is_exact = re.fullmatch(HamiVersion.SHAPES["version"][0], version)
    plugins = [row for row in rows["plugins"] if is_exact and versions.within(version, row.releases)]
    if not plugins or not (version in known or settings.accel_allow_untested):
        remedy = f"Choose one of those, or add the release to accel_catalogue.hami ({manual.page('hami.md')})"
        if plugins:
            remedy += ", or set accel_allow_untested=true"
        raise Refusal(f"device_plugins_hami_version is {version!r}", f"one of {', '.join(known)}", remedy)
    chips = {row.name: row for row in rows["chips"] if versions.within(version, row.releases)}
    sha256 = next((row.sha256 for row in rows["releases"] if row.version == version), "")
    return HamiRelease(version, plugins[-1], chips, is_untested=version not in known, sha256=sha256)
