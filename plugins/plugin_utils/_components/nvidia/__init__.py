"""NVIDIA GPUs: the driver, the container toolkit, MIG and NVIDIA's device plugin."""
