"""Trains one small transformer on one device, again and again from the same start, and prints hashes of its results.

Burn-in sends this file to the node, where it runs in the site's PyTorch 2, with Python 3.8 or later. It judges
nothing. Its last line is JSON, which `runs.py` reads.
"""

from __future__ import annotations

import argparse
import hashlib
import importlib
import json
import statistics
import time
from array import array
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

PREFIX = "training result: "
TYPES = {
    "fp32": torch.float32,
    "tf32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp64": torch.float64,
}
MAGNITUDES = (1, 1 / 64, 16, 1 / 8, 4, 1)  # of each step's input, since a fault can depend on the values
LAYERS, HEADS = 2, 8
WIDEST, MOST_TOKENS = 2048, 32768
BYTES_PER_WEIGHT, BYTES_PER_ACTIVATION = 1200, 1200  # by the square of the width, and by the width times the tokens
FEWEST_REPEATS = 3
MOST_OUTCOMES = 20  # that are told apart in one precision
_PRIME = 2**31 - 1


class Size(NamedTuple):
    width: int
    tokens: int  # in a batch, whose sequences have a quarter of the width each

    @property
    def memory(self) -> int:
        """The bytes that the device needs."""
        return self.width * (BYTES_PER_WEIGHT * self.width + BYTES_PER_ACTIVATION * self.tokens)


def size_for(memory: int) -> Size:
    """Return the largest size that fits. With a small batch, the time of a step would be that of the host's calls."""
    size = Size(WIDEST, MOST_TOKENS)
    while size.memory > 0.75 * memory and size.width > 4 * HEADS:
        size = Size(size.width if size.tokens > 2 * size.width else size.width // 2, size.tokens // 2)
    return size


def numbers(seed: int, rows: int, columns: int) -> Tensor:
    """Return evenly spread numbers from -1 to 1. They come from integers, so every host makes the same ones."""
    mixed = (torch.arange(rows * columns) * 48271 + seed * 69621) % _PRIME
    for _ in range(2):
        mixed = (mixed * mixed + seed) % _PRIME
    return (mixed % 2**24 - 2**23).to(torch.float32).div(2**23).reshape(rows, columns)


def start(size: Size) -> dict[str, Tensor]:
    """Make the first weights, the input and the target on the host."""
    width, tokens = size
    shapes = {"input": (tokens, width), "target": (tokens, width), "entry": (width, width), "exit": (width, width)}
    for layer in range(LAYERS):
        shapes.update({f"{layer} {name}": (width, width) for name in ("query", "key", "value", "mix")})
        shapes.update({f"{layer} up": (width, 4 * width), f"{layer} down": (4 * width, width)})
    made = {name: numbers(seed, *shape) for seed, (name, shape) in enumerate(shapes.items(), 1)}
    for name in made.keys() - {"input", "target"}:
        made[name] /= 2 ** (len(made[name]).bit_length() // 2)  # about the root of the rows, and exact
    return made


class Checksums:
    """Sums of the raw bits of tensors, made where the tensors are, so that the device stays busy.

    Each word has an odd factor of its own, and the sum wraps around. So any change of one word changes it.
    """

    def __init__(self, size: Size, device: str) -> None:
        self._width = size.width
        self._columns = (torch.arange(size.width) * 1103515245 % _PRIME * 2 + 1).to(device)
        self._rows = (torch.arange(8 * size.tokens) * 950706376 % _PRIME * 2 + 1).to(device)

    def of(self, tensors: list[Tensor]) -> list[int]:
        sums = []
        for tensor in tensors:
            words = tensor.reshape(-1).view(torch.int32).reshape(-1, self._width)
            sums.append(((words * self._columns).sum(1) * self._rows[: len(words)]).sum())
        return list(torch.stack(sums).tolist())

    def require_sensitive(self, tensor: Tensor) -> None:
        """End the program unless a change of the lowest bit shows, as it would not if the device rounded integers."""
        changed = tensor.clone()
        changed.view(torch.int32)[-1, -1] ^= 1
        if len(set(self.of([tensor, changed]))) != 2:
            raise SystemExit("This device's sums of integers are not exact, so its results cannot be compared")


def digest(sums: list[int]) -> str:
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:16]


class Step:
    """One step of training. It keeps every activation, gradient and new weight, in the order in which they arise."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = weights
        self.names: list[str] = []
        self.tensors: list[Tensor] = []

    def _note(self, name: str, tensor: Tensor) -> None:
        self.names.append(name)
        self.tensors.append(tensor.detach())

    def _branch(self, name: str, tensor: Tensor) -> Tensor:
        """Keep the gradient of one use of a tensor. Adding it to those of other uses could round an error away."""
        alias = tensor.view_as(tensor)
        if alias.requires_grad:
            alias.register_hook(lambda gradient: self._note(f"a gradient of {name}", gradient))
        return alias

    def _keep(self, name: str, tensor: Tensor) -> Tensor:
        self._note(name, tensor)
        return self._branch(name, tensor)

    def _times(self, name: str, tensor: Tensor) -> Tensor:
        return self._keep(name, self._branch(f"the input of {name}", tensor) @ self._weights[name])

    def _heads(self, name: str, tensor: Tensor) -> Tensor:
        """Swap the tokens and the heads of each sequence."""
        return self._keep(f"{name} rearranged", tensor.transpose(1, 2).contiguous())

    def _normalise(self, name: str, tensor: Tensor) -> Tensor:
        return self._keep(name, functional.layer_norm(self._branch(f"the input of {name}", tensor), tensor.shape[-1:]))

    def _attention(self, layer: int, tensor: Tensor) -> Tensor:
        """Attend with plain products. The fused kernels do not repeat their results on every platform."""
        length, size = tensor.shape[-1] // 4, tensor.shape[-1] // HEADS
        query, key, value = (
            self._heads(name, self._times(name, tensor).reshape(-1, length, HEADS, size))
            for name in (f"{layer} query", f"{layer} key", f"{layer} value")
        )
        scores = self._keep(f"{layer} scores", query @ key.transpose(2, 3))
        scaled = self._keep(f"{layer} scaled scores", scores * size**-0.5)
        attended = self._keep(f"{layer} attention", self._keep(f"{layer} softmax", scaled.softmax(-1)) @ value)
        return self._times(f"{layer} mix", self._heads(f"{layer} attention", attended).reshape(tensor.shape))

    def run(self, given: Tensor, target: Tensor, magnitude: float) -> None:
        """Train on one batch."""
        state = self._times("entry", self._keep("input", given * magnitude))
        for layer in range(LAYERS):
            attended = self._attention(layer, self._normalise(f"{layer} first norm", state))
            state = self._keep(f"{layer} first sum", state + attended)
            wide = self._times(f"{layer} up", self._normalise(f"{layer} second norm", state))
            narrow = self._times(f"{layer} down", self._keep(f"{layer} gelu", functional.gelu(wide)))
            state = self._keep(f"{layer} second sum", state + narrow)
        output = self._times("exit", self._normalise("last norm", state))
        # The gradient of the squared error, scaled to stay within fp16: the norms magnify that of a small input.
        error = self._keep("error", output.detach() - target)
        scaled = self._keep("scaled error", error * (min(1, magnitude) * len(target) ** -0.5))
        gradients = torch.autograd.grad(output, list(self._weights.values()), scaled)
        rate = 1 / (8 * len(target))  # a larger model diverges at a rate that suits a small one
        for (name, weight), gradient in zip(self._weights.items(), gradients):
            self._note(f"the gradient of the weights of {name}", gradient)
            self._note(f"the new weights of {name}", weight.detach().sub_(gradient, alpha=rate))


class Trial:
    """All repeats in one precision, and the different outcomes that they had."""

    def __init__(self, precision: str, made: dict[str, Tensor], kind: str, checksums: Checksums) -> None:
        self.precision = precision
        self.spent = 0.0
        self.repeats = 0
        self._backend = getattr(torch, kind)
        self._checksums = checksums
        self._start = {name: tensor.to(kind).to(TYPES[precision]) for name, tensor in made.items()}
        self._first: list[list[int]] = []
        self._outcomes: dict[tuple[str, ...], int] = {}
        self._not_finite: int | None = None
        self._seconds = array("f")
        checksums.require_sensitive(self._start["input"])

    def _step(self, weights: dict[str, Tensor], number: int) -> tuple[list[str], list[int]]:
        """Time one step, and then return the name and the checksum of each of its tensors."""
        step = Step(weights)
        self._backend.synchronize()
        began = time.perf_counter()
        step.run(self._start["input"], self._start["target"], MAGNITUDES[number - 1])
        self._backend.synchronize()
        if self.repeats:  # the first warms up
            self._seconds.append(time.perf_counter() - began)
        if self._not_finite is None and not weights["entry"].isfinite().all():  # every error flows back to these
            self._not_finite = number
        return step.names, self._checksums.of(step.tensors)

    def repeat(self) -> None:
        """Train from the start once more, and say where a new outcome first leaves the first one."""
        began = time.monotonic()
        torch.set_float32_matmul_precision("high" if self.precision == "tf32" else "highest")
        trained = (name for name in self._start if name not in ("input", "target"))
        weights = {name: self._start[name].clone().requires_grad_() for name in trained}
        steps = [self._step(weights, number) for number in range(1, len(MAGNITUDES) + 1)]
        self._first = self._first or [sums for _, sums in steps]
        self.repeats += 1
        outcome = tuple(digest(sums) for _, sums in steps)
        if outcome in self._outcomes:
            self._outcomes[outcome] += 1
        elif len(self._outcomes) < MOST_OUTCOMES:
            self._outcomes[outcome] = 1
            self._say_difference(steps)
        self.spent += time.monotonic() - began

    def _say_difference(self, steps: list[tuple[list[str], list[int]]]) -> None:
        for number, ((names, sums), first) in enumerate(zip(steps, self._first), 1):
            for name, now, then in zip(names, sums, first):
                if now != then:
                    where = f"in step {number}, first in '{name}'"
                    print(f"{self.precision}: repeat {self.repeats} differs from repeat 1 {where}", flush=True)
                    return

    @property
    def has_differed(self) -> bool:
        return len(self._outcomes) > 1

    def summary(self) -> dict[str, Any]:
        return {
            "repeats": self.repeats,
            "outcomes": [{"steps": steps, "repeats": count} for steps, count in self._outcomes.items()],
            "not_finite": self._not_finite,
            "median": statistics.median(self._seconds),
            "p99": statistics.quantiles(self._seconds, n=100, method="inclusive")[-1],
        }


def check(kind: str, precisions: list[str], seconds: float) -> None:
    """Train on the first visible device for that long, giving each precision the same time, and print the results."""
    backend = getattr(torch, kind)
    properties = backend.get_device_properties(0)
    size = size_for(properties.total_memory)
    platform = f"PyTorch {torch.__version__}, {properties.name}, {size.tokens} tokens of width {size.width}"
    print(platform, flush=True)
    made, checksums = start(size), Checksums(size, kind)
    usable = [name for name in precisions if name != "bf16" or backend.is_bf16_supported()]
    trials = [Trial(name, made, kind, checksums) for name in usable]
    result = {
        "platform": platform,
        "pci": [getattr(properties, f"pci_{part}_id", None) for part in ("bus", "device")],  # where PyTorch has them
        "inputs": digest(Checksums(size, "cpu").of(list(made.values()))),
    }

    def report() -> None:
        summaries = {each.precision: each.summary() for each in trials if each.repeats > 1}
        print(PREFIX + json.dumps({**result, "precisions": summaries}), flush=True)

    end = time.monotonic() + seconds
    while due := [each for each in trials if each.repeats < FEWEST_REPEATS or time.monotonic() < end]:
        trial = min(due, key=lambda each: each.spent)
        had_differed = trial.has_differed
        trial.repeat()
        if trial.has_differed and not had_differed:  # such a device may crash or hang next
            report()
    report()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", required=True, help="PyTorch's name for the device")
    parser.add_argument("--module", action="append", default=[], help="an extension that provides the device")
    parser.add_argument("--precisions", nargs="+", choices=TYPES, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    arguments = parser.parse_args()
    for name in arguments.module:
        importlib.import_module(name)
    torch.set_num_threads(1)  # each device of the node has a process
    torch.autograd.set_multithreading_enabled(False)
    torch.use_deterministic_algorithms(True)
    check(arguments.kind, arguments.precisions, arguments.seconds)


if __name__ == "__main__":
    main()
