"""uninstall.yml: removes what the collection has put on the nodes and in the cluster."""
