"""Images' names, as containerd and registries spell them."""

from __future__ import annotations


def split(name: str) -> tuple[str, str, str]:
    """Return an image's repository with its registry, its tag and its digest. One of the last two may be empty."""
    rest, _, digest = name.partition("@")
    directory, slash, last = rest.rpartition("/")
    last, _, tag = last.partition(":")
    registry, _, path = (directory + slash + last).partition("/")
    if not path or not (set(registry) & set(".:") or registry == "localhost" or registry != registry.lower()):
        registry, path = "docker.io", directory + slash + last
    registry = "docker.io" if registry == "index.docker.io" else registry
    path = f"library/{path}" if registry == "docker.io" and "/" not in path else path
    return f"{registry}/{path}", tag or ("" if digest else "latest"), digest


def canonical(name: str) -> str:
    """Return the name under which containerd looks an image up for the kubelet. A digest outranks a tag."""
    repository, tag, digest = split(name)
    return f"{repository}@{digest}" if digest else f"{repository}:{tag}"
