"""Parsers for the output of vendors' and system tools."""
