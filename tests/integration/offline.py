"""The two sides of an air gap: an ordinary user who builds bundles, and the site that serves one."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.integration.fleet import Run
from tests.lab import cache, host
from tests.lab.daemon import Daemon
from tests.lab.network import GATEWAY

_NOBODY = "65534"
_PEAK = "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]); "
_PEAK += (
    "print('largest process:', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, 'MiB'); sys.exit(status)"
)


def _as_nobody():
    """Return a script that runs its arguments as that user, in a mount namespace of its own.

    The checkout and Python may lie in a private home. There, that home is replaced by one that has only them.
    """
    places = [host.CHECKOUT, Path(sys.base_prefix)]
    closed = {next((up for up in reversed(each.parents) if not up.stat().st_mode & 1), None) for each in places}
    lines = ["mount -t tmpfs none /mnt"]
    lines += [f"mkdir /mnt/{n}; mount --bind {shlex.quote(str(each))} /mnt/{n}" for n, each in enumerate(places)]
    lines += [f"mount -t tmpfs none {shlex.quote(str(each))}" for each in filter(None, closed)]
    lines += [f"mount --mkdir --bind /mnt/{n} {shlex.quote(str(each))}" for n, each in enumerate(places)]
    return "\n".join([*lines, f'exec setpriv --reuid={_NOBODY} --regid={_NOBODY} --clear-groups "$@"'])


def _wheels():
    requirements = host.CHECKOUT / "requirements.txt"

    def build(directory):
        host.run([sys.executable, "-m", "pip", "download", "--quiet", "-r", requirements, "-d", directory])

    return cache.artefact("wheels", (requirements.read_text(), sys.version), build)


class Builder:
    """Runs bundle.yml as `nobody`, who has no key to any node, in the lab's network or else in this machine's."""

    def __init__(self, lab, registry, *, in_the_lab=True):
        host.install_missing({"skopeo": "skopeo", "dnf": "dnf", "setpriv": "util-linux"})
        self.lab, self._in_the_lab = lab, in_the_lab
        self.home = Path(tempfile.mkdtemp(prefix="accel-nodes-builder-", dir="/var/tmp"))
        self.kinds = self.home / "kinds.json"
        host.write(self.home / ".config/containers/registries.conf", registry.client_configuration)
        shutil.copytree(_wheels(), self.home / "index")

    def remove(self):
        shutil.rmtree(self.home)

    def start(self, *arguments, **variables):
        shutil.copytree(self.lab.inventory, self.home / "inventory", dirs_exist_ok=True)
        host.run(["chown", "-R", f"{_NOBODY}:{_NOBODY}", self.home])
        variables = json.dumps({"accel_artifact_cache": "cache", **variables}, default=str)
        playbook = [
            sys.executable,
            "-m",
            "ansible",
            "playbook",
            "-i",
            "inventory",
            host.CHECKOUT / "playbooks/bundle.yml",
        ]
        as_nobody = ["unshare", "--mount", "sh", "-ec", _as_nobody(), "sh", sys.executable, "-c", _PEAK]
        argv = [*as_nobody, *playbook, "-e", variables, *arguments]
        proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        environment = {
            **({} if self._in_the_lab else proxies),
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "PYTHONWARNINGS": "ignore",
            "ANSIBLE_CONFIG": str(host.CHECKOUT / "ansible.cfg"),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.home / "index"),
        }
        return subprocess.Popen(
            self.lab.network.command(argv) if self._in_the_lab else argv,
            cwd=self.home,
            env=environment,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def run(self, *arguments, **variables):
        process = self.start(*arguments, **variables)
        print(output := process.communicate()[0])
        return Run(process.returncode, output)

    def build(self, *arguments, **variables):
        run = self.run(*arguments, **variables)
        assert run.status == 0
        return run


class Site:
    """Serves a folder in the lab's network, with the commands that the manual gives."""

    url = f"http://{GATEWAY}:8090"

    def __init__(self, lab):
        self._lab, self.folder, self.server = lab, lab.state / "site", Daemon(lab.state, "site")

    def unpack(self, bundle):
        """Carry a bundle over as an archive, and put it over what is there."""
        self.folder.mkdir(exist_ok=True)
        host.run(["sh", "-ec", 'tar -cf - -C "$0" . | tar -xf - -C "$1"', bundle, self.folder])

    def serve(self):
        command = [sys.executable, "-m", "http.server", "--bind", GATEWAY, "--directory", self.folder, "8090"]
        self.server.start(self._lab.network.command(command))
        host.wait_for(lambda: self._lab.run(["curl", "-fsI", self.url]).returncode == 0, "the bundle's server")


def remove_images(fleet, name):
    fleet.sh(name, "ctr -n k8s.io images rm --sync $(ctr -n k8s.io images ls -q)")
    fleet.wait(lambda: fleet.sh(name, "ctr -n k8s.io images ls -q") == "", f"{name} to have no image")
