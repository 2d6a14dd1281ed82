"""Finding a node's devices on the PCI bus, and reading what the kernel has logged about them."""
