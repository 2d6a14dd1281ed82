"""Running a burn-in's load and fabric tests on a node, in units that outlive the controller."""
