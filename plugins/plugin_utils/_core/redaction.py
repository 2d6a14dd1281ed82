"""Applies the redactor to what the controller shows, and tells it the inventory's secrets."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...module_utils._system import secrets
from .settings import Settings


def learn(settings: Settings) -> None:
    """Have the secrets in a host's variables removed from all that this process shows, with or without their key."""
    if password := settings.device_plugins_pull_password:
        secrets.remember([str(password), f"{settings.device_plugins_pull_username}:{password}"])
    if settings.accel_proxy:
        secrets.remember(secrets.find(settings.accel_proxy))
    if settings.device_plugins_hami_values:
        secrets.remember(secrets.find(json.dumps(settings.device_plugins_hami_values, ensure_ascii=False)))


def scrubbed(value: object) -> Any:
    """Return a copy of nested data in which each string has passed the redactor."""
    if isinstance(value, Mapping):
        return {key: scrubbed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(each) for each in value]
    return secrets.scrub(value) if isinstance(value, str) else value
