"""The training check as one of a node's loads, and the reasons for which it may not run."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...._components.burn_in_support import LONG_LEVELS, BurnInSupport, Command, Load, LoadContext, PyTorch
from ...._core.settings import Settings
from ...._core.variables.burn_in import CORRUPTION, PYTORCH, TRAINING_SPEED

_PROGRAM = "training_check.py"
_LONGEST = 4 * 3600


def _seconds(of_the_load: int) -> int:
    return max(1, min(of_the_load // 4, _LONGEST))


def files() -> dict[str, str]:
    """Return the program, by the name under which the tasks find it."""
    return {_PROGRAM: Path(__file__).with_name("program.py").read_text(encoding="utf-8")}


def _python(settings: Settings, pytorch: PyTorch, *arguments: str) -> Command:
    variables = [f"{name}={value}" for name, value in pytorch.environment.items()]
    return pytorch.command(shlex.join(["env", *variables, settings.burn_in_pytorch or "python3", *arguments]))


def _command(pytorch: PyTorch, context: LoadContext) -> Command:
    arguments = ["--kind", pytorch.kind, "--seconds", str(_seconds(context.seconds))]
    arguments += ["--module", pytorch.extension] if pytorch.extension else []
    return _python(context.settings, pytorch, _PROGRAM, *arguments, "--precisions", *pytorch.precisions)


def rehearsal(settings: Settings, pytorch: PyTorch) -> str:
    """Return a line for sh that fails unless the host's PyTorch is built for the devices. It opens none of them."""
    test, lack = f"torch.backends.{pytorch.kind}.is_built()", "is built for the CPU alone"
    if pytorch.extension:
        test, lack = f"importlib.util.find_spec({pytorch.extension!r})", f"has no {pytorch.extension}"
    code = f"import importlib.util, sys, torch; {test} or sys.exit(f'PyTorch {{torch.__version__}} {lack}')"
    return _python(settings, pytorch._replace(environment={"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}), "-c", code).line


def omission(settings: Settings, support: BurnInSupport, models: Sequence[str]) -> str:
    """Say why devices of these models get no training check. The text is empty if they get one."""
    if support.pytorch(models) is None:
        return "these devices are not made for training"
    if not (settings.burn_in_pytorch or PYTORCH in settings.burn_in_images):
        return f"neither burn_in_pytorch nor burn_in_images.{PYTORCH} is set"
    return ""


def loads(settings: Settings, support: BurnInSupport, models: Sequence[str]) -> list[Load]:
    """List the training check, if the devices get one."""
    if not (pytorch := support.pytorch(models)) or omission(settings, support, models):
        return []
    build = partial(_command, pytorch)
    return [Load(CORRUPTION, PYTORCH, build, "parallel", LONG_LEVELS, TRAINING_SPEED, lasts=_seconds)]
