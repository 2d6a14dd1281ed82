"""Lets PyTorch's CPU build pass for one accelerator, which can compute wrongly or slowly.

PyTorch itself does all the arithmetic. The faults act on the results of its operators, below whatever program runs.
"""

import fcntl
import random
import time
import types

import torch
from torch.utils._python_dispatch import TorchDispatchMode

MEMORY = 32 << 20  # so little that a program which adapts to it is quick on one core
TURN = 0.15  # seconds for which a device keeps the processor to itself
_WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def flip(tensor, element, bit):
    """Flip one bit of a dense tensor in place."""
    words = tensor.detach().as_strided((tensor.numel(),), (1,)).view(_WORDS[tensor.element_size()])
    bits = 8 * tensor.element_size()
    words[element % tensor.numel()] ^= 1 << bit % bits if bit % bits < bits - 1 else -(1 << bits - 1)


class Accelerator(TorchDispatchMode):
    """The device's work is what a program does between two calls of `synchronize`."""

    def __init__(self, turns=None):
        super().__init__()
        self.always_wrong = False  # in one bit of each product of matrices
        self.wrong_library = False  # its GELU is the approximation
        self.speed = 1.0
        self.results = 0  # the floating-point results of its work so far
        self.flipped = None  # the operator whose result was changed
        self._flip = None
        self._began = None
        self._turns = turns  # a file that all devices lock, so that one at a time is timed
        self._turn_ends = 0.0

    def flip_once(self, seed, among, bit=None):
        """Flip a random bit, or that one, in a random one of the next `among` results."""
        chance = random.Random(seed)
        self._flip = (self.results + chance.randrange(among), chance.getrandbits(40), chance.randrange(64))
        if bit is not None:
            self._flip = (*self._flip[:2], bit)

    def __torch_dispatch__(self, operator, _types, arguments=(), keywords=None):
        name, keywords = operator.overloadpacket.__name__, keywords or {}
        if self.wrong_library and name == "gelu":
            keywords = {"approximate": "tanh"}
        returned = operator(*arguments, **keywords)
        result = returned[0] if isinstance(returned, tuple) else returned
        if self._began is None or operator.is_view or name == "_unsafe_view" or not result.is_floating_point():
            return returned
        if self.always_wrong and name == "mm":
            flip(result, 5, 0)
        if self._flip and self._flip[0] == self.results:
            flip(result, *self._flip[1:])
            self.flipped = name
        self.results += 1
        return returned

    def _take_turn(self):
        if self._turns and time.monotonic() >= self._turn_ends:
            fcntl.flock(self._turns, fcntl.LOCK_UN)
            time.sleep(0.002)
            fcntl.flock(self._turns, fcntl.LOCK_EX)
            self._turn_ends = time.monotonic() + TURN

    def synchronize(self):
        if self._began is None:
            self._take_turn()
            self._began = time.perf_counter()
            return
        end = self._began + (time.perf_counter() - self._began) / self.speed
        while time.perf_counter() < end:
            pass
        self._began = None


def install(accelerator, name, bus):
    """Make the accelerator PyTorch's device `cuda`."""
    move = torch.Tensor.to
    torch.Tensor.to = lambda tensor, where: move(tensor, "cpu" if where == "cuda" else where)
    properties = types.SimpleNamespace(name=name, total_memory=MEMORY, pci_bus_id=bus, pci_device_id=0)
    torch.cuda.get_device_properties = lambda _: properties
    torch.cuda.is_bf16_supported = torch.backends.cuda.is_built = lambda: True
    torch.cuda.synchronize = accelerator.synchronize
    accelerator.__enter__()
