"""What a node boots: GRUB and the trial boot, kernel arguments, kernel modules and the initramfs."""
