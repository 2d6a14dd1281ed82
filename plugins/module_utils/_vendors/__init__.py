"""Reading the state of each vendor's devices on a node. The controller judges it."""
