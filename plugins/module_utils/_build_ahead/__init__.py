"""Compiling DKMS modules while the node still serves, so that under the drain they only have to be installed."""
