"""Acme, a made-up vendor, on the controller. Its driver is one DKMS package from a repository."""

from __future__ import annotations

from ansible_collections.accel.nodes.plugins.plugin_utils._components.audit_support import AuditSupport, Rating
from ansible_collections.accel.nodes.plugins.plugin_utils._components.base import Resolution, Vendor, reset_step
from ansible_collections.accel.nodes.plugins.plugin_utils._components.burn_in_support import BurnInSupport
from ansible_collections.accel.nodes.plugins.plugin_utils._components.kubernetes_support import KubernetesSupport
from ansible_collections.accel.nodes.plugins.plugin_utils._core.catalogue.rows import ModelRow
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import (
    Driver,
    Fault,
    Health,
    Package,
    PackageFamily,
    Repository,
)

PACKAGE = "acme-dkms"
REPOSITORY = Repository(
    "acme", "https://acme.invalid/apt", "stable", ("main",), "https://acme.invalid/key", ("A" * 40,)
)


def _driver(version: str) -> Driver:
    return Driver(
        role="acme",
        versions={"acme": version},
        repositories=(REPOSITORY,),
        apt_preferences="",
        packages=(Package(PACKAGE, f"{version}-*"),),
        families=(PackageFamily(names=PACKAGE, versions=".*", wanted=f"{version}-*"),),
        dkms_module="acme",
        kernel_modules=("acme",),
        module_packages=PACKAGE,
        module_release="acme",
    )


def _cards(observed) -> dict[str, dict[str, str]]:
    """Return the answer of `observe` in acme_node/acme.py."""
    return observed["vendors"]["acme"]


def _not_supported(*_):
    raise NotImplementedError("Acme has no device plugin and no burn-in")


class AcmeBurnIn(BurnInSupport):
    """Only the ids, with which every verification notices a replaced card."""

    loads = ()
    handles = _not_supported

    def device_ids(self, observed):
        return [(address, (card["serial"],)) for address, card in _cards(observed).items() if card["serial"]]


class AcmeAudit(AuditSupport):
    def rating(self, settings, observed):
        return None  # there is no table of tested stacks

    def serves(self, settings, observed, version):
        return Rating("yellow", "nothing is known of images")


class AcmeKubernetes(KubernetesSupport):
    """Required of every vendor. A host of another scheduler never gets to the methods."""

    resource_prefixes = claim_drivers = ()
    is_plugin = plugins = offers = plugin_changes = _not_supported


class Acme(Vendor):
    role = name = "acme"
    title = "Acme"
    families = (PackageFamily(names=PACKAGE, versions=".*", wanted="*"),)
    burn_in = AcmeBurnIn()
    audit = AcmeAudit()
    kubernetes = AcmeKubernetes()

    def models(self, settings):
        return [ModelRow(name="Anvil", pci_ids=("ac3e:0001",), source="made up")]

    def installed(self, observed):
        version = observed["packages"]["versions"].get(PACKAGE)
        return {"acme": version.partition("-")[0]} if version else {}

    def resolve(self, member, peers):
        version = member.settings.acme_version
        if version and self.role in member.scope:
            return Resolution(drivers=(_driver(version),))
        return Resolution()

    def judge(self, settings, observed, count):
        cards, faults = _cards(observed), []
        if len(cards) != count:
            faults.append(Fault("count", f"{len(cards)} cards instead of {count}"))
        for address, card in cards.items():
            if not card["serial"]:
                faults.append(Fault("driver", "no driver is bound", address))
            elif card["self_test"] != "passed":
                faults.append(Fault("self_test", card["self_test"], address))
        serials = tuple(card["serial"] for card in cards.values() if card["serial"])
        return Health(faults=tuple(faults), allocatable=len(cards), serials=serials)

    def reset_steps(self, observed):
        return [reset_step("resetting the cards", "acmectl reset --all")]
