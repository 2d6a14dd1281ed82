"""The body of each private module that runs operations by name."""

from __future__ import annotations

import contextlib
import os
import zipimport
from functools import lru_cache, partial
from typing import Callable, Collection, Iterator

from ansible.module_utils.basic import AnsibleModule

from ._bundle import access
from ._errors import Hung, Refusal, described
from ._state import lock
from ._system.commands import boot_id
from ._system.watchdog import Call, supervise


def _compile_once() -> None:
    """Have zipimport remember what it has compiled. It compiles each file of the payload twice, first for its name."""
    if compile_source := getattr(zipimport, "_compile_source", None):
        vars(zipimport)["_compile_source"] = lru_cache(maxsize=1)(compile_source)


def serve(find: Callable[[str], Callable[..., object]], *, never_in_check_mode: Collection[str] = ()) -> None:
    """Be a module that runs the operations which it is asked for, under the lock if it is given a holder."""
    module = AnsibleModule(
        argument_spec={
            "operations": {"type": "list", "elements": "dict", "required": True},
            "holder": {"type": "dict"},
            "replaces": {"type": "str"},
            "wary": {"type": "str"},
            "proxy": {"type": "str", "no_log": True},
            "no_proxy": {"type": "str"},
            "bundle": {"type": "dict"},
        },
        supports_check_mode=True,
    )
    _compile_once()
    params = module.params
    changing = params["holder"] or any(operation["name"] in never_in_check_mode for operation in params["operations"])
    if module.check_mode and changing:
        module.fail_json(msg="An operation that changes the node was asked for in check mode.")
    if params["proxy"]:
        os.environ.update(http_proxy=params["proxy"], https_proxy=params["proxy"], no_proxy=params["no_proxy"] or "")
    access.use(params["bundle"])
    if params["bundle"]:
        os.environ.update(no_proxy="*", NO_PROXY="*")
    os.umask(0o022)
    calls = [
        Call(each["name"], partial(_perform, find, each["name"], each["args"]), inquiry=each["name"] == "observe")
        for each in params["operations"]
    ]
    claim = lock.held(params["holder"], params["replaces"]) if params["holder"] else contextlib.nullcontext()
    with reporting(module), claim:
        answers = supervise(calls, wary=bool(params["wary"]) and params["wary"] == boot_id())
    module.exit_json(changed=False, answers=answers)


def _perform(find: Callable[[str], Callable[..., object]], name: str, args: dict[str, object]) -> object:
    return find(name)(**args)


@contextlib.contextmanager
def reporting(module: AnsibleModule) -> Iterator[None]:
    """End the module with the error of its work, in the form from which the controller raises it again."""
    try:
        yield
    except Hung as refusal:
        module.fail_json(msg=str(refusal), hung=refusal.found)
    except Refusal as refusal:
        module.fail_json(msg=str(refusal), refusal=list(refusal.args), lock_lost=isinstance(refusal, lock.LockLost))
    except OSError as error:
        module.fail_json(msg=f"The node's system refused: {error}")
    except Exception as error:
        module.fail_json(msg=described(error))
