"""The least of a controller that a step needs, for tests that reach no node."""

from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Api


class Controller:
    check_mode = False
    clock = SYSTEM

    def connect(self, settings, patience=0):
        return Api(settings, patience, self.clock)
