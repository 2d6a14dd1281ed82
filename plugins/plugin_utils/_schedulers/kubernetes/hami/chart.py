"""HAMi's chart as it is installed: the published archive, checked, with what its values cannot say."""

from __future__ import annotations

import hashlib
import io
import re
import tarfile

from .....module_utils._errors import Refusal
from ...._kube.api import Object
from .catalogue import HamiRelease
from .values import MOUNTS_PLUGIN

_SERVICES = {"scheduler": "scheduler/service.yaml", "devicePlugin": "device-plugin/monitorservice.yaml"}
# The chart's own DaemonSet once more, with other values, for the Nodes whose toolkit takes GPUs as mounts.
_SECOND_PLUGIN = f"""
{{{{- $values := mergeOverwrite (deepCopy .Values) .Values.{MOUNTS_PLUGIN} }}}}
{{{{- $context := set (omit . "Values") "Values" $values }}}}
{{{{- with include (print .Template.BasePath "/device-plugin/daemonsetnvidia.yaml") $context | fromYaml }}}}
{{{{- $_ := set .metadata "name" (print .metadata.name "-mounts") }}}}
{{{{- $_ := set .spec.selector.matchLabels "accel.nodes/variant" "mounts" }}}}
{{{{- $_ := set .spec.template.metadata.labels "accel.nodes/variant" "mounts" }}}}
{{{{ toYaml . }}}}
{{{{- end }}}}
"""


def require_checksum(archive: bytes, release: HamiRelease, source: str) -> None:
    """Refuse an archive that is not the one which the catalogue has for the release."""
    found = hashlib.sha256(archive).hexdigest()
    if release.sha256 and found != release.sha256:
        raise Refusal(
            f"The chart of HAMi {release.version} from {source} has the SHA256 {found}",
            f"{release.sha256}, since its pods run as root",
            "Correct device_plugins_hami_chart. If the chart is one that you have changed, give that checksum as "
            f"accel_catalogue.hami.releases: [{{version: {release.version}, sha256: ...}}]",
        )


def _with_type(template: bytes, kind: str) -> bytes:
    """Give a Service's template another type.

    Before 2.6 the type is no value, and the Service has fields that are forbidden in a ClusterIP.
    """
    if kind == "NodePort":
        return template
    template = re.sub(rb"(?m)^( *type:) NodePort *$", rb"\1 " + kind.encode(), template)
    return re.sub(rb"(?m)^ *(nodePort|externalTrafficPolicy):.*\n?", b"", template)


def amended(archive: bytes, release: HamiRelease, values: Object) -> bytes:
    """Return the archive to install with these values."""
    result = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(archive)) as source, tarfile.open(fileobj=result, mode="w:gz") as target:
        files = {each.name: stream.read() for each in source if each.isfile() and (stream := source.extractfile(each))}
        for part, template in _SERVICES.items():
            if release.within("..2.5") and (name := f"hami/templates/{template}") in files:
                files[name] = _with_type(files[name], str(values[part]["service"]["type"]))
        if MOUNTS_PLUGIN in values:
            files["hami/templates/device-plugin/accel-nodes-mounts.yaml"] = _SECOND_PLUGIN.encode()
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            target.addfile(entry, io.BytesIO(content))
    return result.getvalue()
