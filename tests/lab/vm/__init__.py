"""QEMU guests for the lab: real GRUB, kernels, DKMS and udev."""
