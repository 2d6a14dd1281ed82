"""The things that the collection manages on a host: each vendor's stack, and the host's own settings."""
