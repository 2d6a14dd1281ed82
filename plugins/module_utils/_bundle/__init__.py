"""The node's side of an offline bundle: describing its system for one, and taking packages and images from one."""
