"""Pure functions that decide what changes on a host, in which order, and in which wave."""
