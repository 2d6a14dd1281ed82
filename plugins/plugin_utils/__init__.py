"""The controller's code. Its bytecode is cached as Python's is, which Ansible's own loader does not do."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader

_PLUGINS = __name__.rpartition(".")[0]


class _Finder:
    """Loads the collection's helper packages as ordinary source files, so that a run need not compile them all."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith((f"{_PLUGINS}.plugin_utils.", f"{_PLUGINS}.module_utils."))):
            return None
        return FileFinder(next(iter(path)), (SourceFileLoader, SOURCE_SUFFIXES)).find_spec(name)


sys.meta_path.insert(0, _Finder)
