"""Loading the kubeconfig, and telling whose login it holds."""

from __future__ import annotations

import logging
import logging.handlers
import os
from dataclasses import dataclass
from typing import Any, Protocol

from ...module_utils._errors import Refusal


class LoginOptions(Protocol):
    """Which kubeconfig and which of its contexts to use. None leaves the choice to the environment, as kubectl does."""

    @property
    def accel_kubeconfig(self) -> str | None: ...

    @property
    def accel_kube_context(self) -> str | None: ...


@dataclass(frozen=True)
class Login:
    configuration: Any  # the client's
    name: str
    complaint: str  # of the kubeconfig's login program


def kubeconfig(options: LoginOptions) -> str:
    """Return the kubeconfig's path, or the paths of several."""
    return options.accel_kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"


def load(options: LoginOptions) -> Login:
    """Load the kubeconfig, which may run its login program. Refuse one that cannot be used."""
    from kubernetes import client, config  # Api has made sure of the package

    path = kubeconfig(options)
    configuration = client.Configuration()
    # When a login program fails, the client only logs that, and goes on without credentials.
    errors = logging.handlers.BufferingHandler(100)
    errors.setLevel(logging.ERROR)
    logging.getLogger().addHandler(errors)
    try:
        config.load_kube_config(path, options.accel_kube_context, configuration, persist_config=False)
        context = options.accel_kube_context or config.list_kube_config_contexts(path)[1]["name"]
    except Exception as error:  # the client raises whatever its YAML, file and exec plugins do
        raise Refusal(
            f"The kubeconfig {path} cannot be used ({str(error).partition(chr(10))[0]})",
            "",
            "Set accel_kubeconfig and accel_kube_context",
        ) from error
    finally:
        logging.getLogger().removeHandler(errors)
    configuration.retries = False
    complaint = " ".join(" ".join(record.getMessage() for record in errors.buffer).split())[:300]
    return Login(configuration, f"of the context {context} in {path}", complaint)
