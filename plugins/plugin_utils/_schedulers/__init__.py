"""Whatever places work on a host, and how to take a host out of its service and put it back."""
