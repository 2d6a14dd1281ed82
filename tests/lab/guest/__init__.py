"""Runs inside light nodes, on their own Python: the boot, the hardware, and the tools that show them."""
