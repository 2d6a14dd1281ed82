"""bundle.yml: from the inventory and a description of the nodes to a folder that holds all that they need."""
