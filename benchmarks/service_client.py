"""A service in its own process, and a client light enough to share a core with it."""

import json
import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

TOKEN = secrets.token_hex(24)
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


@contextmanager
def serving(model: str, *options: str) -> Iterator[tuple[str, psutil.Process]]:
    """Its address and its process."""
    command = [sys.executable, "-m", "anytime_mpe", "serve", f"model={model}", "--port", "0"]
    command += options
    environment = os.environ | {"ANYTIME_MPE_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        assert server.stderr is not None
        try:
            for line in server.stderr:
                if line.startswith("Serving on"):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("The service did not start.")
            threading.Thread(target=sys.stderr.writelines, args=[server.stderr]).start()
            yield line.split("//")[1].strip(), psutil.Process(server.pid)
        finally:
            server.terminate()
            server.wait()


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def request(path: str, **question: Any) -> bytes:
    named = {} if path.startswith("/filters/") else {"model": "model"}
    body = json.dumps(named | question).encode()
    headers = {"Host": "localhost", "Content-Length": len(body), **AUTHORIZATION}
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


class Client:
    """One connection. `http.client` takes about as long as the service does."""

    def __init__(self, address: str) -> None:
        host, port = address.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)))
        self._responses = self._socket.makefile("rb")

    def send(self, request: bytes) -> None:
        self._socket.sendall(request)

    def receive(self) -> bytes:
        """The next response's body."""
        length = 0
        while line := self._responses.readline().strip():
            if line.startswith(b"content-length:"):
                length = int(line[15:])
        return self._responses.read(length)

    def close(self) -> None:
        self._responses.close()
        self._socket.close()
