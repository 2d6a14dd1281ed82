"""What a set of files means to a containerd release."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...module_utils._containerd.config_files import CRI_PLUGINS, CRI_V1, CRI_V2, CRI_V3, release
from ...module_utils._containerd.reader import Containerd
from ...module_utils._containerd.toml import dotted
from ...module_utils._errors import Refusal
from ._toml import Key, Table, get, parse

CRI_TABLE = {1: CRI_V1, 2: CRI_V2, 3: CRI_V3, 4: CRI_V3}
RUNTIMES: Key = ("containerd", "runtimes")
DEFAULT: Key = ("containerd", "default_runtime_name")
CDI: Key = ("enable_cdi",)


@dataclass(frozen=True)
class File:
    """One configuration file. `text` is None if it does not exist."""

    path: str
    text: str | None
    table: Table

    @property
    def version(self) -> int:
        """Return the config version, or 0 when the file does not say."""
        return int(self.table.get("version", 0))

    @property
    def plugins(self) -> Table:
        return dict(self.table.get("plugins", {}))

    @property
    def disabled(self) -> list[str]:
        return list(self.table.get("disabled_plugins", []))

    @property
    def disables_cri(self) -> bool:
        return any(name in CRI_PLUGINS for name in self.disabled)


@dataclass(frozen=True)
class Config:
    """The root file, its imports in merge order, and the binary's release if there is a binary."""

    root: File
    imports: tuple[File, ...]
    release: tuple[int, ...] | None

    @classmethod
    def of(cls, observed: Containerd) -> Config:
        """Return the configuration that a node showed. Refuse an import that does not exist."""
        root, *imports = (read(each["path"], each["text"]) for each in observed["files"])
        for file in imports:
            if file.text is None:
                raise Refusal(
                    f"{root.path} imports {file.path}, which does not exist",
                    "every import to exist, as containerd does not start otherwise",
                    "Create the file or remove it from imports",
                )
        return cls(root, tuple(imports), release(observed["version"]))

    def with_text(self, text: str) -> Config:
        """Return this configuration with another text for the root file."""
        return replace(self, root=read(self.root.path, text))

    @property
    def files(self) -> tuple[File, ...]:
        return (self.root, *self.imports)

    @property
    def series(self) -> tuple[int, ...]:
        """Return the minor release. Without a binary, the oldest one with CDI that reads the root file."""
        return self.release[:2] if self.release else {3: (2, 0), 4: (2, 3)}.get(self.root.version, (1, 7))

    @property
    def newest_version(self) -> int:
        """Return the highest config version that this release reads."""
        if self.series < (2, 0):
            return 2
        return 3 if self.series < (2, 3) else 4

    def cri(self) -> Table:
        """Return the CRI runtime settings that take effect, without containerd's defaults."""
        if self.series < (2, 0):
            return self._replaced()
        return self._merged_then_migrated() if self.series < (2, 3) else self._migrated_then_merged()

    def _replaced(self) -> Table:
        """Return the settings as 1.x reads them: the last file that has a plugin's table supplies all of it."""
        version = next((file.version for file in reversed(self.files) if file.version), 1)
        name = CRI_V1 if version == 1 else CRI_V2
        return next((file.plugins[name] for file in reversed(self.files) if name in file.plugins), {})

    def _merged_then_migrated(self) -> Table:
        """Return the settings as 2.0 to 2.2 read them: the last version line decides if the version 2 table counts."""
        version = 3
        plugins: Table = {}
        for file in self.files:
            version = file.version if file.version > 1 else version
            plugins = _merge(plugins, _long_names(file))
        return _migrate(plugins) if version < 3 else plugins.get(CRI_V3, {})

    def _migrated_then_merged(self) -> Table:
        """Return the settings as 2.3 and later read them: each file is migrated by its own version."""
        table: Table = {}
        for file in self.files:
            table = _merge(table, _migrate(_long_names(file)) if file.version < 3 else file.plugins.get(CRI_V3, {}))
        return table


def _long_names(file: File) -> Table:
    return {CRI_V2 if name == CRI_V1 and file.version < 2 else name: table for name, table in file.plugins.items()}


def _merge(under: Table, over: Table) -> Table:
    merged = dict(under)
    for name, value in over.items():
        both = isinstance(value, dict) and isinstance(under.get(name), dict)
        merged[name] = _merge(under[name], value) if both else value
    return merged


def _migrate(plugins: Table) -> Table:
    """Return the old CRI table with the new one laid over it. `runtimes` comes whole from one or the other."""
    old, new = plugins.get(CRI_V2, {}), plugins.get(CRI_V3, {})
    return {**old, **new, "containerd": {**old.get("containerd", {}), **new.get("containerd", {})}}


def read(path: str, text: str | None) -> File:
    """Parse a file. Refuse one whose version, lists or runtime tables containerd would not accept."""
    table = parse(text or "", path)
    version = table.get("version", 1)
    if isinstance(version, bool) or not isinstance(version, int) or version not in CRI_TABLE:
        raise Refusal(
            f"{path} has version = {version!r}",
            "config version 1, 2, 3 or 4, as a number",
            "Correct the line, or upgrade accel.nodes if containerd has a newer format",
        )
    for name in ("imports", "disabled_plugins", "required_plugins"):
        value = table.get(name, [])
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise Refusal(f"{name} in {path} is not a list of strings", f'{name} = ["..."]', "Correct that line")
    _require_table(path, table, ("plugins",))
    for name in (CRI_V1, CRI_V2, CRI_V3):
        key = ("plugins", name, *RUNTIMES)
        for length in range(2, len(key) + 1):
            _require_table(path, table, key[:length])
        for handler in get(table, key) or {}:
            _require_table(path, table, (*key, handler))
            _require_table(path, table, (*key, handler, "options"))
    return File(path, text, table)


def _require_table(path: str, table: Table, key: Key) -> None:
    if not isinstance(get(table, key), dict | None):
        raise Refusal(f"{dotted(key)} in {path} is not a table", f"[{dotted(key)}]", "Correct it and run again")
