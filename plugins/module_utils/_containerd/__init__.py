"""Reading containerd's configuration on a node, and replacing it so that a failed restart can be undone."""
