"""Who may talk to the service: the Host header, browsers and the token."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from fastapi import HTTPException
from starlette.datastructures import Headers

from anytime_mpe.model.errors import InputError

SHORTEST_TOKEN = 16
_USUAL_PORTS = {"http": ":80", "https": ":443"}
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


class Access:
    """The rules for a service that listens on ``host`` and also answers to ``names``.

    Pages from ``origins`` may call it, beside its own. Unless it is given a ``token``, or
    ``no_token``, it makes one, which is then `made_token`.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        token: str | None = None,
        names: Iterable[str] = (),
        origins: Iterable[str] = (),
        *,
        no_token: bool = False,
    ) -> None:
        self.host = "127.0.0.1" if host.lower() == "localhost" else host.strip("[]")
        self.on_loopback = _is_loopback(self.host)
        self.origins = tuple(map(_allowed_origin, origins))
        self._names = {self.host.lower(), *map(_allowed_name, names)}
        if no_token and token is not None:
            raise InputError("Give either --token-file or --no-token.")
        if no_token and not all(map(_is_loopback, self._names)):
            outside = min(name for name in self._names if not _is_loopback(name))
            raise InputError(
                f"Serving as {outside!r} lets other machines in, so it needs a token. "
                "Leave out --no-token."
            )
        if token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token):
            raise InputError(
                f"The token must be {SHORTEST_TOKEN} or more ASCII characters, without spaces."
            )
        # In hexadecimal, since a terminal may leave a final "-" out of a link.
        self.made_token = secrets.token_hex(24) if token is None and not no_token else None
        token = token or self.made_token
        self._token_digest = None if token is None else _digest(token)

    @property
    def needs_token(self) -> bool:
        return self._token_digest is not None

    def check_host(self, headers: Headers) -> None:
        """Refuse what a web page can make a browser send by DNS rebinding."""
        if not self._answers_to(_name_in(headers.get("host", "").lower())):
            raise HTTPException(
                400, "The Host header is not a name of this service. --allow-host adds one."
            )

    def check_source(self, headers: Headers) -> None:
        """As `check_host`, and refuse requests across sites."""
        self.check_host(headers)
        if headers.get("origin") in self.origins:
            return
        host = headers["host"].lower()
        own_origins = (None, f"http://{host}", f"https://{host}")
        site = headers.get("sec-fetch-site", "none")
        if headers.get("origin") not in own_origins or site not in ("none", "same-origin"):
            raise HTTPException(403, "Requests from the pages of other sites are refused.")

    def check_token(self, headers: Headers) -> None:
        if self._token_digest is None:
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        # Digests have one length, so the time taken doesn't tell the token's.
        matches = hmac.compare_digest(_digest(token.strip()), self._token_digest)
        if not matches or scheme.lower() != "bearer":
            raise HTTPException(
                401,
                "Send the service's token, as 'Authorization: Bearer TOKEN'. Unless the service "
                "was given one, it is at the end of the link that it printed at start-up.",
                {"WWW-Authenticate": "Bearer"},
            )

    def _answers_to(self, name: str | None) -> bool:
        if name is None:
            return False
        # Rebinding needs a DNS name, so a public service may be called by any of its addresses.
        by_address = not self.on_loopback and _address(name) is not None
        return by_address or name in self._names or _is_loopback(name)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _name_in(host_header: str) -> str | None:
    match = _HOST_HEADER.fullmatch(host_header)
    return (match[1] or match[2]) if match else None


def _allowed_name(text: str) -> str:
    if (name := _name_in(text.lower())) is None:
        raise InputError(f"--allow-host takes a name such as mpe.example.org, not {text!r}.")
    return name


def _allowed_origin(text: str) -> str:
    """As a browser writes it."""
    scheme, _, host = text.lower().removesuffix("/").partition("://")
    if scheme not in _USUAL_PORTS or _name_in(host) is None:
        raise InputError(
            f"--allow-origin takes one origin, such as https://app.example.org, not {text!r}."
        )
    return f"{scheme}://{host.removesuffix(_USUAL_PORTS[scheme])}"


@lru_cache(64)
def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    """Judged without DNS, whose answers may change."""
    address = _address(name)
    return name == "localhost" if address is None else address.is_loopback
