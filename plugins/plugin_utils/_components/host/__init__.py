"""Settings of the host that belong to no vendor: automatic updates, sysctls and containerd's runtimes."""
