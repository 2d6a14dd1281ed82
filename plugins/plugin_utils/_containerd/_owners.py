"""What to tell an operator whose containerd configuration belongs to another program."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from ...module_utils._errors import Refusal
from ._config import CDI, CRI_TABLE, DEFAULT, RUNTIMES, Config
from ._settings import RUNC_TYPE, SYSTEMD
from ._toml import Setting, get, render, rewrite, updated
from ._wanted import Handler, Wanted

NAMES = {"k3s": "k3s", "rke2": "RKE2", "kubespray": "Kubespray"}

# The handlers that k3s and RKE2 add by themselves when they find the program on their PATH.
_DISCOVERED = {
    "crun": "crun",
    "nvidia": "nvidia-container-runtime",
    "nvidia-cdi": "nvidia-container-runtime.cdi",
    "nvidia-experimental": "nvidia-container-runtime-experimental",
}


def refusal(owner: str, config: Config, wanted: Wanted, settings: Sequence[Setting], take_over_option: str) -> Refusal:
    values = dict(settings)
    handlers = [each for each in wanted.handlers if any(key[:3] == (*RUNTIMES, each.name) for key in values)]
    steps = (_kubespray if owner == "kubespray" else _rancher)(owner, config, handlers, settings)
    if any(file.disables_cri for file in config.files):
        steps.insert(0, "Take the CRI plugin out of disabled_plugins")
    if owner == "kubespray":
        steps.append(f"Then run Kubespray. Or set {take_over_option}: true, and Kubespray's next run undoes the edit")
    else:
        steps.append(f"Then drain the node and restart {NAMES[owner]}")
    lacking = [f"the handler {each.name} with {each.binary}" for each in handlers]
    lacking += [f"{key[-1]} = {json.dumps(values[key])}" for key in (DEFAULT, CDI) if key in values]
    return Refusal(
        f"{NAMES[owner]} generates {config.root.path} and would overwrite an edit",
        f"it to have {', '.join(lacking) or 'CRI enabled'}",
        ". ".join(steps),
    )


def _kubespray(_owner: str, config: Config, handlers: Sequence[Handler], settings: Sequence[Setting]) -> list[str]:
    values = dict(settings)
    cri = updated(config.cri(), settings)
    steps = []
    for handler in handlers:
        systemd = json.dumps(bool(get(cri, (*RUNTIMES, handler.name, *SYSTEMD))))
        options = {"BinaryName": handler.binary, "SystemdCgroup": systemd}
        # Kubespray's template for containerd 1.x has read engine and root without a default.
        entry = {"name": handler.name, "type": RUNC_TYPE, "engine": "", "root": "", "options": options}
        steps.append(f"Add {json.dumps(entry)} to containerd_additional_runtimes in Kubespray's inventory")
    if DEFAULT in values:
        steps.append(f"Set containerd_default_runtime: {values[DEFAULT]}")
    if CDI in values:
        on_by_default = not values[CDI] and config.series >= (2, 0)
        setting = f"enable_cdi: {json.dumps(values[CDI])}"
        steps.append(f"Set containerd_extra_runtime_args: {{{setting}}}" if on_by_default else f"Set {setting}")
    return steps


def _rancher(owner: str, config: Config, handlers: Sequence[Handler], settings: Sequence[Setting]) -> list[str]:
    values = dict(settings)
    version = config.root.version or 3
    table = ("plugins", CRI_TABLE[version])
    name = "config-v3.toml.tmpl" if version >= 3 else "config.toml.tmpl"
    template = os.path.join(os.path.dirname(config.root.path), name)
    steps = []
    for handler in handlers:
        own = [((*table, *key), value) for key, value in settings if key[:3] == (*RUNTIMES, handler.name)]
        if _DISCOVERED.get(handler.name) == os.path.basename(handler.binary):
            steps.append(f"Put {handler.binary} first on the PATH of {NAMES[owner]}, which then adds the handler")
        elif get(config.cri(), (*RUNTIMES, handler.name)):
            steps.append(f"In {template}, set\n{render(own)}")
        else:
            steps.append(f'In {template}, below {{{{ template "base" . }}}}, add\n{rewrite("", own, template)[0]}')
    if DEFAULT in values:
        steps.append(f"Set default-runtime: {values[DEFAULT]} in /etc/rancher/{owner}/config.yaml")
    if CDI in values:
        steps.append(
            f'Set enable_cdi = {json.dumps(values[CDI])} under [plugins."{table[1]}"] in {template}, which has to be '
            "a full template because a table cannot be opened twice"
        )
    return steps
