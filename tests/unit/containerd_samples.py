"""Synthetic containerd configurations, and observations of a node that has them."""

from __future__ import annotations

from typing import Any

from ansible_collections.accel.nodes.plugins.module_utils._containerd.outline import outlines
from ansible_collections.accel.nodes.plugins.module_utils._containerd.toml import splice
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import Handler, Wanted, edit

PATH = "/etc/containerd/config.toml"
V2 = 'plugins."io.containerd.grpc.v1.cri"'
V3 = 'plugins."io.containerd.cri.v1.runtime"'
NVIDIA = Handler("nvidia", "/usr/bin/nvidia-container-runtime")
PASSWORD = "hunter2-1234"

DOCKER = '# As a package ships it.\n\ndisabled_plugins = ["cri"]\n\n#root = "/var/lib/containerd"\n'
KUBEADM = f"""\
version = 2

[{V2}]
  sandbox_image = "registry.invalid/pause:3.9"  # pinned {{{{ not_a_variable }}}}
  [{V2}.containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    [{V2}.containerd.runtimes.runc.options]
      SystemdCgroup = true

  # Pulls need this.
  [{V2}.registry.configs."registry.invalid".auth]
    username = "robot"
    password = "{PASSWORD}"
"""
_RUNC = 'runtime_type = "io.containerd.runc.v2"'

# Each says the same about runc: it uses systemd's cgroups.
LAYOUTS = {
    "plain": KUBEADM,
    "crlf": KUBEADM.replace("\n", "\r\n"),
    "no-final-newline": KUBEADM.rstrip(),
    "single-quotes": KUBEADM.replace('"', "'"),
    "dotted": f"version = 2\n{V2}.containerd.runtimes.runc.{_RUNC}\n"
    f"{V2}.containerd.runtimes.runc.options.SystemdCgroup = true\noom_score = 5\n",
    "dotted-in-table": f"version = 2\n[{V2}]\ncontainerd.runtimes.runc.{_RUNC}\n"
    "containerd.runtimes.runc.options.SystemdCgroup = true\ndisable_apparmor = true\n",
    "inline": f"version = 2\n[{V2}.containerd]\n"
    f"runtimes = {{ runc = {{ {_RUNC}, options = {{ SystemdCgroup = true }} }} }} # all of them\n",
    "inline-with-password": f"version = 2\n[plugins]\n{V2.removeprefix('plugins.')} = {{ containerd = {{ runtimes = "
    f"{{ runc = {{ {_RUNC}, options = {{ SystemdCgroup = true }} }} }} }}, "
    f'registry = {{ configs = {{ r = {{ auth = {{ password = "{PASSWORD}" }} }} }} }} }}\n',
    "out-of-order": f"version = 2\n[{V2}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
    f'[debug]\nlevel = "warn"\n[{V2}.containerd.runtimes.runc]\n{_RUNC}\n[metrics]\n[{V2}]\ndisable_apparmor = true\n',
    "header-in-a-string": KUBEADM + f'[debug]\nformat = """\n[{V2}.containerd]\n# x = [\n"""\n',
}


def observed(text: str | None, imports: dict[str, str | None] | None = None, **state: Any) -> dict[str, Any]:
    """A working node, unless `state` says otherwise."""
    files = {PATH: text, **(imports or {})}
    return {
        "binary": "/usr/bin/containerd",
        "version": "1.7.24",
        "service": True,
        "active": True,
        "service_path": PATH,
        "in_use": True,
        "path": PATH,
        "files": [{"path": path, "text": each} for path, each in outlines(files).items()],
        "checksum": "0" * 64,
        "owner": None,
        "cgroup_driver": None,
        "cri": True,
        "stale": False,
        "interrupted": False,
        **state,
    }


def edited(text: str | None, wanted: Wanted, imports: dict[str, str | None] | None = None, **state: Any) -> str:
    return splice(text or "", edit(observed(text, imports, **state), wanted).args["splices"])
