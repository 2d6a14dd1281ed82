"""Running a machine's synthetic programs.

A program is a method that takes its arguments and returns its output, or raises `Failed`. One that takes time is a
generator of the seconds between its effects, so a power cut leaves it half done.
"""

from __future__ import annotations

import re
import types
from collections.abc import Generator, Sequence

from ansible_collections.accel.nodes.plugins.module_utils._system.commands import NOT_FOUND, Output

_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin")


class Down(Exception):
    """The machine is not up, or went down during the call."""


class Failed(Exception):
    def __init__(self, message: str, status: int = 1, output: str = "") -> None:
        super().__init__(message)
        self.status, self.output = status, output


def unknown(*argv: object) -> NotImplementedError:
    return NotImplementedError(f"A simulated node cannot run {argv}")


class Shell:
    def __init__(self, machine) -> None:
        self.machine = machine
        self.programs = {"sh": self._sh, "env": self._env, "timeout": self._timeout}
        self.scripts = {}  # for `sh -c`, by words that the script contains
        self.script_files = {}  # for `sh FILE`
        self.directory = "/"
        self.provide(rm=self._rm, sync=self.succeed, install=self._install, chmod=self._chmod, true=self.succeed)

    def provide(self, **programs) -> None:
        """Add programs that the machine has from the start. An underscore in a name stands for a hyphen."""
        for name, program in programs.items():
            self.programs[name.replace("_", "-")] = program
            self.machine.files.write(f"/usr/bin/{name.replace('_', '-')}", mode=0o755)

    def which(self, name: str) -> str | None:
        paths = [name] if "/" in name else (f"{directory}/{name}" for directory in _PATH)
        return next(filter(self.machine.files.exists, paths), None)

    def call(self, *argv: str) -> Generator[float, None, str]:
        """Run a program from within another, as in `yield from shell.call(...)`."""
        name = argv[0].rpartition("/")[2]
        if name not in self.programs:
            raise unknown(*argv)
        if name not in ("sh", "env", "timeout") and not (self.which(argv[0]) or self.which(name)):
            raise Failed(f"{argv[0]}: No such file or directory", NOT_FOUND)
        try:
            output = self.programs[name](*argv[1:])
            if isinstance(output, types.GeneratorType):
                output = yield from output
        except OSError as error:
            raise Failed(f"{name}: {error.filename}: {error.strerror}") from error
        return output or ""

    def run(self, argv: Sequence[str], *, timeout: float = 0, cwd: object = "/") -> Output:
        """Run a program to its end, in place of `_system.run`."""
        self.directory, process = str(cwd), self.call(*argv)
        try:
            while True:
                self.machine.wait(next(process))
        except StopIteration as end:
            return Output(0, end.value, "")
        except Failed as failure:
            return Output(failure.status, failure.output, str(failure))

    def succeed(self, *_) -> None:
        pass

    def _sh(self, option, *arguments):
        if option in self.script_files:
            self.machine.files.stat(option)
            return self.script_files[option](*arguments)
        script, *arguments = arguments
        for words, program in self.scripts.items():
            if option in ("-c", "-ec") and words in script:
                return program(*arguments)
        raise unknown("sh", option, script)

    def _env(self, *argv):
        return self.call(*(word for word in argv if not re.match(r"[A-Z_]+=", word)))

    def _timeout(self, kill_after, seconds, *argv):
        return self.call(*argv)

    def _rm(self, *arguments) -> None:
        for path in arguments:
            if path.startswith("/"):
                self.machine.files.remove(path)

    def _install(self, *arguments) -> None:
        mode = int(arguments[arguments.index("-m") + 1], 8)
        if "-d" in arguments:
            self.machine.files.mkdir(arguments[-1])
            self.machine.files.set(arguments[-1], mode=mode, uid=0, gid=0)
        elif arguments[-2] == "/dev/null":
            self.machine.files.write(arguments[-1], mode=mode)
        else:
            raise unknown("install", *arguments)

    def _chmod(self, mode, *paths) -> None:
        for path in paths:
            self.machine.files.set(path, mode=int(mode, 8))
