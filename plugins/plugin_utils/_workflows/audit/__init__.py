"""audit.yml: reports how each node differs from its inventory, and changes nothing."""
