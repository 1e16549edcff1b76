"""The one way in which this project starts Ray: on the address given, contacting nothing else."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from anytime_mpe.actors.hosts.on_ray.runtime import guards, tokens
from anytime_mpe.actors.hosts.on_ray.runtime.addresses import Place
from anytime_mpe.jit.cache import cache_folder
from anytime_mpe.model.errors import InputError

_LONGEST_TEMP_PATH = 20  # Ray's socket paths go below it, and may have 107 bytes in all


class PrivateRay:
    """Ray nodes in a child process, so that the caller's own environment never changes.

    Parameters
    ----------
    place
        For a node of a cluster, which always asks for a token. By default, a new Ray on loopback.

    Attributes
    ----------
    address
        Where to connect.
    raylets
        The process id of each node.
    """

    def __init__(self, cpus_per_node: Sequence[int], place: Place | None = None) -> None:
        if place:
            token = tokens.cluster_token(may_create=not place.head)
        else:
            token = "" if os.environ.get("RAY_AUTH_MODE") == "disabled" else tokens.own_token()
        temp = tempfile.gettempdir()
        self.folder = Path(
            tempfile.mkdtemp(prefix="mpe", dir=temp if len(temp) <= _LONGEST_TEMP_PATH else "/tmp")
        )
        guards.prepare_home(self.folder)
        (self.folder / "token").touch(0o600)
        (self.folder / "token").write_text(token)
        mode = "token" if place else os.environ.get("RAY_AUTH_MODE", "token")
        module = "anytime_mpe.actors.hosts.on_ray.runtime.local_cluster_main"
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, self.folder, json.dumps([cpus_per_node, place])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=self._environment() | {"RAY_AUTH_MODE": mode},
            start_new_session=True,  # Ctrl-C is for the caller, who still wants the best answer
        )
        try:
            facts = self._hear()
            if "refusal" in facts:
                raise InputError(facts["refusal"])
            if "error" in facts:
                raise RuntimeError(f"Ray could not be started: {facts['error']}")
        except BaseException:
            self.close()
            raise
        self.address: str = facts["address"]
        self.raylets: list[int] = facts["raylets"]

    def wait(self) -> str:
        """Wait until a cluster's node ends unasked, and return the reason."""
        return self._hear()["error"]

    def close(self) -> None:
        """End every process and remove every file."""
        assert self.process.stdin is not None and self.process.stdout is not None
        if self.process.returncode is None:
            with suppress(BrokenPipeError):
                os.write(self.process.stdin.fileno(), b"\n")  # a fork of ours may keep it open
            self.process.stdout.read()
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)  # in case the child itself was killed
            self.process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _hear(self) -> dict[str, Any]:
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline() or '{"error": "its process was ended"}')

    def _environment(self) -> dict[str, str]:
        inherited = {name: own for name, own in os.environ.items() if not name.startswith("RAY_")}
        own = {
            "HOME": str(self.folder),
            "RAY_TMPDIR": str(self.folder),
            "RAY_AUTH_TOKEN_PATH": str(self.folder / "token"),
            # Both would otherwise be looked for under the new HOME.
            "NUMBA_CACHE_DIR": str(cache_folder().absolute()),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, [str(self.folder), *sys.path])),
        }
        return inherited | guards.SETTINGS | own
