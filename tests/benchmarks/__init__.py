"""Measurements on lab nodes."""
