"""Faults of the fabric. They show only under traffic, so the stand-in programs obey them, and sysfs stays healthy.

`value` is the device, optionally with a factor: `mlx5_1` or `mlx5_1=0.9`. Without one, every port has the fault.
`all-reduce-crowded` slows only an all-reduce among three nodes or more.
"""

FAULT_KINDS = (
    "port-lags",
    "port-latency",
    "port-retries",
    "port-errors",
    "all-reduce-slow",
    "all-reduce-wrong",
    "all-reduce-crowded",
)
