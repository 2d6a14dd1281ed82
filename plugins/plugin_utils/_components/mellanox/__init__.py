"""Mellanox RDMA adapters: the OFED stack, the fabric's ports and the RDMA device plugin."""
