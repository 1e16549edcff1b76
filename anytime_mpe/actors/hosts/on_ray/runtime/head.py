"""Asks a cluster's head whether it will have us, so that a refusal is quick and names its cause."""

import json
import platform
from typing import Any

import ray
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError, RayError

from anytime_mpe.actors.hosts.on_ray.runtime.addresses import CONNECT_SECONDS
from anytime_mpe.model.errors import InputError


def reach_head(address: str) -> Any:
    """A client of the head, which has taken our token and runs our Ray and Python."""
    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)  # or the client would abort
    except AuthenticationError:
        raise InputError(
            f"This machine has no token for the Ray cluster at {address}. Give it the cluster's, "
            "in ~/.ray/auth_token or RAY_AUTH_TOKEN. If it has none, set RAY_AUTH_MODE=disabled."
        ) from None
    try:
        client = GcsClient(address=address)
        facts = client.internal_kv_get(b"CLUSTER_METADATA", b"cluster", CONNECT_SECONDS)
    except AuthenticationError:
        raise InputError(
            f"The Ray cluster at {address} refused this machine's token. "
            "Give it the cluster's, in ~/.ray/auth_token or RAY_AUTH_TOKEN."
        ) from None
    except (RayError, OSError) as error:
        raise InputError(f"What answers at {address} is no usable Ray cluster: {error}") from None
    ours = {"ray_version": ray.__version__, "python_version": platform.python_version()}
    theirs = ours | json.loads(facts or "{}")
    # Python's patch number is left to Ray, which can be told to allow a difference.
    if _release(theirs) != _release(ours):
        versions = "Ray {ray_version} on Python {python_version}".format_map
        raise InputError(
            f"The cluster at {address} runs {versions(theirs)}, but this machine has "
            f"{versions(ours)}. Install the same on every node."
        )
    return client


def _release(facts: dict[str, str]) -> tuple[str, list[str]]:
    return facts["ray_version"], facts["python_version"].split(".")[:2]
