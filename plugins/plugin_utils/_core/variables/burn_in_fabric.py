"""The names of burn-in's fabric tests, as burn_in_skip, burn_in_limits and the reports have them."""

TOOL = "perftest"
BANDWIDTHS = ("ib_write_bw", "ib_read_bw")
PERFTESTS = (*BANDWIDTHS, "ib_write_lat", "ib_read_lat")
ALL_REDUCE = "all_reduce_nodes"
PORT_ERRORS = "port_errors"
CHECKS = (*PERFTESTS, ALL_REDUCE, PORT_ERRORS)
