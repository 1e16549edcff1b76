"""Tells whether two machines have the same build of this package."""

from collections.abc import Callable

Build = tuple[str, str]  # the version, and a digest of the source


def fingerprinter() -> Callable[[], Build | None]:
    # A nested function is pickled whole, so it runs even where the package is missing.
    def fingerprint() -> Build | None:
        import hashlib
        from importlib import metadata, util
        from pathlib import Path

        spec = util.find_spec("anytime_mpe")
        if spec is None or spec.origin is None:
            return None
        digest = hashlib.sha256()
        for path in sorted(Path(spec.origin).parent.rglob("*.py")):
            digest.update(path.read_bytes())
        versions = (found.version for found in metadata.distributions(name="anytime_mpe"))
        return next(versions, "from a checkout"), digest.hexdigest()[:12]

    return fingerprint


def difference(node: str, theirs: Build | None, ours: Build | None) -> str:
    """Why ``node`` can't work with this machine; or nothing, if it can."""
    assert ours is not None
    if theirs is None:
        return f"anytime-mpe is not installed on the Ray node {node}."
    if theirs[1] == ours[1]:
        return ""
    return (
        f"The Ray node {node} has anytime-mpe {theirs[0]} (source {theirs[1]}), but this "
        f"machine has {ours[0]} (source {ours[1]}). Install the same on every node."
    )
