"""Tests of the fabric between nodes. See docs/fabric.md."""
