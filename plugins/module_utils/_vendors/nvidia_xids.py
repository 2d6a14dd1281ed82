"""What NVIDIA's Xids and SXids ask of an operator. The alert AccelXid lists the same numbers.

The classes are the immediate actions of https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html, of
October 2025, as leptonai/gpud@4a8de33 has them in xid/catalog_generated.go. The lines' wording is that of
NVIDIA/open-gpu-kernel-modules 595.45.04.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .._hardware.kernel_patterns import Meaning


class XidClass(NamedTuple):
    is_fault: bool
    advice: str


_RESET = XidClass(True, "reset the GPU")
_REBOOT = XidClass(True, "reboot the node")
_UNKNOWN = XidClass(True, "look it up in NVIDIA's Xid catalogue")
_NO_ACTION = XidClass(False, "needs no action by itself")
AWAITS_RESET = XidClass(False, "a repair is queued; reset the GPU if nvidia-smi still shows it as pending")

_NVLINK_5 = range(144, 151)
_RECOVERY_ACTION = 154
_CLASSES = {
    XidClass(False, "restart the application"): (
        *(8, 11, 13, 25, 31, 32, 39, 40, 41, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80, 82, 83, 84, 85, 86, 88, 89, 94),
        *range(96, 106),
        *range(126, 136),
        139,
    ),
    _NO_ACTION: (14, 37, 38, 43, 44, 63, 66, 67, 92, 93, 106, 107, 108, 121, 137, 141, 152, 153, 157, 160, 161),
    XidClass(False, "accompanies another event"): (45, 171, 172),
    XidClass(False, "concerns power smoothing, and NVIDIA names no action"): (162, 163, 164, 165),
    _RESET: (46, 62, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158),
    _REBOOT: (151, 159),
    XidClass(True, "a double-bit ECC error; reset the GPU"): (48,),
    XidClass(True, "check the GPU's power cables"): (54,),
    XidClass(True, "a memory row could not be remapped; reset the GPU"): (64,),
    XidClass(True, "an NVLink error; reset the GPU and test its links"): (74, *_NVLINK_5),
    XidClass(True, "a vGPU did not start; declare a driver that suits the host's"): (78,),
    XidClass(True, "the GPU has fallen off the bus; reboot the node"): (79,),
}
_BY_NUMBER = {code: verdict for verdict, codes in _CLASSES.items() for code in codes}
_RECOVERY_ACTIONS = {
    "None": XidClass(False, "the GPU needs no recovery now"),
    "Drain P2P": XidClass(False, "stop the jobs that use peer-to-peer traffic"),
    "Recover IMEX Domain": XidClass(False, "recover the IMEX domain"),
    "GPU Reset Required": _RESET,
    "Drain and Reset": _RESET,
    "Node Reboot Required": _REBOOT,
}

_XID = re.compile(r"\b(S?Xid) \([^()]{0,60}\): (\d{1,6})\b,? ?(.*)")  # with MIG, the instances follow the address
_XID_START = re.compile(r"NVRM: Xid\b|nvidia-nvswitch\d*: SXid\b")
_PROCESS = re.compile(r"pid=[^,]*, name=.{0,15}?, ")  # a workload chooses its own name
_NEW_ACTION = re.compile(r" to 0x\w+ \(([^)]*)\)")
_NON_FATAL = re.compile(r"\bNon-?fatal\b")
_TO_ACTIVATE = re.compile(r"(?:reset|reboot)\b.{0,20} to activate", re.IGNORECASE)
_ASKS_REBOOT = re.compile(r"reboot (?:is )?(?:required|needed)|requir\w+ (?:\w+ ){0,2}reboot", re.IGNORECASE)
_ASKS_RESET = re.compile(
    r"RST: Yes|reset (?:is )?(?:required|needed)|requir\w+ (?:\w+ ){0,2}reset|needs? to be reset", re.IGNORECASE
)
# A switch that has stopped says so without the word Fatal. SOE is its microcontroller.
_SWITCH_FAILED = re.compile(
    r"^Fatal|SOE (?:HALT|EXTERR|Watchdog|reset timeout|init [Ff]ailed)|Failed to (?:boot|reset) SOE"
    r"|Shutting Down|Heartbeat Shutdown|IO failure"
)


def of_gpu(code: int, text: str) -> XidClass:
    """Judge an Xid by its number, unless the `text` after the number says more."""
    text = _PROCESS.sub("", text, count=1)
    if code == _RECOVERY_ACTION and (action := _NEW_ACTION.search(text)):
        return _RECOVERY_ACTIONS.get(action[1], _UNKNOWN)
    if _ASKS_REBOOT.search(text):
        return _REBOOT
    verdict = _BY_NUMBER.get(code, _UNKNOWN)
    if _ASKS_RESET.search(text):
        return verdict if verdict.is_fault and verdict != _UNKNOWN else _RESET
    if code in _NVLINK_5 and _NON_FATAL.search(text) and "Fatal" not in text:
        return _NO_ACTION  # where it does need one, an Xid 154 follows
    return AWAITS_RESET if not verdict.is_fault and _TO_ACTIVATE.search(text) else verdict


def of_switch(text: str) -> XidClass:
    """Judge an SXid by the `text` after its number. The lines of detail that follow an event carry no verdict."""
    if _SWITCH_FAILED.search(text):
        return XidClass(True, "reset the GPUs and NVSwitches")
    return XidClass(False, "an NVSwitch event that is not marked fatal")


def decode(message: str) -> Meaning | None:
    """Return the meaning of an Xid or an SXid line, or None for any other."""
    if found := _XID.search(message):
        kind, code = found[1].lower(), int(found[2])
        verdict = of_switch(found[3]) if kind == "sxid" else of_gpu(code, found[3])
        return Meaning(kind, f"{kind}_{code}", verdict.is_fault, verdict.advice, source=found[0])
    if _XID_START.search(message):
        return Meaning("xid", "xid", True, "an Xid line that cannot be read", source="")
    return None
