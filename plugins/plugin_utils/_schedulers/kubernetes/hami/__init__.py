"""HAMi, an add-on that replaces a vendor's device plugin so that pods can share a device."""
