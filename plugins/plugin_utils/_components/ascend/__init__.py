"""Huawei Ascend NPUs: the driver, firmware, CANN and Huawei's device plugin."""
