"""The secret that a cluster's nodes and programs share, in the places where Ray looks for it."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from anytime_mpe.model.errors import InputError

_GOOD_TOKEN = re.compile("[!-~]{16,}")


def token_source() -> Path | None:
    """The token's file, unless the token is in the environment."""
    if os.environ.get("RAY_AUTH_TOKEN"):
        return None
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or os.path.expanduser("~/.ray/auth_token"))


def has_token() -> bool:
    return (file := token_source()) is None or os.access(file, os.R_OK)


def own_token() -> str:
    """This user's token, made as ``ray.init`` would make it if there is none yet."""
    if (file := token_source()) is None:
        return os.environ["RAY_AUTH_TOKEN"].strip()
    try:
        if not file.exists():
            _save_new_token(file)
        token = file.read_text("utf-8", errors="replace").strip()
    except OSError as error:
        reason = (
            f"Ray's token can't be kept here ({error.strerror}). Set RAY_AUTH_TOKEN to a secret."
        )
        raise InputError(reason, file) from None
    if not token:
        raise InputError("The token's file is empty. Put the token in it, or remove it.", file)
    return token


def cluster_token(may_create: bool) -> str:
    """The token for a node that other machines can reach, which has to be a real secret."""
    file = token_source()
    if file and not (may_create or os.path.exists(file)):
        raise InputError("No token. Copy the head's file to here, or set RAY_AUTH_TOKEN.", file)
    token = own_token()
    if file and file.stat().st_mode & 0o077:
        raise InputError("Other users have access to the token. Give it mode 600 with chmod.", file)
    if not _GOOD_TOKEN.fullmatch(token):
        raise InputError(
            "A token must be 16 or more ASCII characters, with no space or byte order mark.",
            file or "RAY_AUTH_TOKEN",
        )
    return token


def _save_new_token(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Linked whole, so that programs that start together all read the first one's token.
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as new, suppress(FileExistsError):
        new.write(secrets.token_hex(32))
        new.flush()
        os.link(new.name, file)
