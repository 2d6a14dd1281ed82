"""Solving, downloading, installing and holding packages, with apt or dnf behind one interface."""
