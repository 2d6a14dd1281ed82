"""What to tell an operator whose containerd configuration belongs to another program."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from ...module_utils._containerd.owners import DISCOVERED, RANCHER
from ...module_utils._containerd.reader import Containerd
from ...module_utils._errors import Refusal
from ._config import CDI, CRI_TABLE, DEFAULT, RUNTIMES, Config
from ._settings import RUNC_TYPE, SYSTEMD
from ._toml import Setting, get, render, rewrite, updated
from ._wanted import Handler, Wanted

NAMES = {
    "k3s": "k3s",
    "rke2": "RKE2",
    "k0s": "k0s",
    "microk8s": "MicroK8s",
    "k8s-snap": "Canonical Kubernetes",
    "talos": "Talos",
    "nodeadm": "EKS's nodeadm",
    "kubespray": "Kubespray",
}
# Where the others take settings, as TOML, and what makes them count. {folder} is that of the generated file.
_PLACES = {
    "k0s": ("{folder}/containerd.d/accel-nodes.toml", "Drain the node first, as k0s restarts containerd at once"),
    "microk8s": ("{folder}/containerd-template.toml", "Then drain the node and restart MicroK8s"),
    "k8s-snap": (
        "a file in {folder}/conf.d, which on containerd 1.x has to repeat the whole CRI table",
        "Then drain the node and run `snap restart k8s.containerd`",
    ),
    "talos": ("the machine configuration's file /etc/cri/conf.d/20-customization.part", "Then apply it with talosctl"),
    "nodeadm": ("spec.containerd.config of the node's NodeConfig", "Then drain the node and reboot it"),
}


def refusal(
    observed: Containerd, config: Config, wanted: Wanted, settings: Sequence[Setting], take_over_option: str
) -> Refusal:
    """Return the refusal to edit a generated file, with the steps that make its owner write these settings."""
    owner = str(observed["owner"])
    values = dict(settings)
    handlers = [each for each in wanted.handlers if any(key[:3] == (*RUNTIMES, each.name) for key in values)]
    if owner == "kubespray":
        steps = _kubespray(config, handlers, settings)
        steps.append(f"Then run Kubespray. Or set {take_over_option}: true, and Kubespray's next run undoes the edit")
    elif owner in RANCHER:
        steps = _rancher(owner, config, handlers, settings, observed.get("fixed_template"))
        steps.append(f"Then drain the node and restart {NAMES[owner]}")
    else:
        steps = _as_toml(owner, config, settings)
    if any(file.disables_cri for file in config.files):
        steps.insert(0, "Take the CRI plugin out of disabled_plugins")
    lacking = [f"the handler {each.name} with {each.binary}" for each in handlers]
    lacking += [f"{key[-1]} = {json.dumps(values[key])}" for key in (DEFAULT, CDI) if key in values]
    return Refusal(
        f"{NAMES[owner]} generates {config.root.path} and would overwrite an edit",
        f"it to have {', '.join(lacking) or 'CRI enabled'}",
        ". ".join(steps),
    )


def _as_toml(owner: str, config: Config, settings: Sequence[Setting]) -> list[str]:
    place, then = _PLACES[owner]
    place = place.format(folder=os.path.dirname(config.root.path))
    version = max(config.root.version, 2)
    placed = [(("plugins", CRI_TABLE[version], *key), value) for key, value in settings]
    text = rewrite(f"version = {version}\n", placed, place)[0]
    return [f"In {place}, set\n{text}", then] if settings else [then]


def _kubespray(config: Config, handlers: Sequence[Handler], settings: Sequence[Setting]) -> list[str]:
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


def _rancher(
    owner: str, config: Config, handlers: Sequence[Handler], settings: Sequence[Setting], fixed: str | None
) -> list[str]:
    values = dict(settings)
    version = config.root.version or 3
    table = ("plugins", CRI_TABLE[version])
    name = "config-v3.toml.tmpl" if version >= 3 else "config.toml.tmpl"
    template = os.path.join(os.path.dirname(config.root.path), name)
    steps = []
    for handler in handlers:
        own = [((*table, *key), value) for key, value in settings if key[:3] == (*RUNTIMES, handler.name)]
        if fixed:
            steps.append(f"In {fixed}, which does not build on the base template, set\n{rewrite('', own, fixed)[0]}")
        elif DISCOVERED.get(handler.name) == os.path.basename(handler.binary):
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
