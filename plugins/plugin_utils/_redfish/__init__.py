"""A server's BMC, over Redfish from the controller.

Every path comes from a link. What vendors do differently is taken from the recorded trees in tests/mockups of
NVIDIA/libredfish@c094c9e683.
"""
