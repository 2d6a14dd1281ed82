"""The host's and the adapters' settings that the audit reads back, with mstconfig, mlnx_qos and dcb.

Faults of the host:

powersave, deep-idle       the governor is powersave; C2 is enabled
huge-pages-never           transparent huge pages are off
iommu-translates           the IOMMU translates, whatever the command line says

Faults of the first adapter:

firmware-setting           `value` is NAME=NUMBER, in effect now and after a boot
firmware-pending           the same, only after a boot
firmware-locked            mstconfig cannot open the device
qos-lost                   it has the driver's defaults, as after a reload
"""

from __future__ import annotations

from dataclasses import replace

from . import rdma

_ROCE = rdma.PROFILES["ubuntu2204-mi210-roce"]
PROFILES = {"ubuntu2204-mi210-tuned": replace(_ROCE, hardware={**_ROCE.hardware, "host_settings": True})}
