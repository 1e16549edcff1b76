"""A host application that uses a private Ray, and prints what that did to it."""

import faulthandler
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path

import psutil

import anytime_mpe as mpe
from tests.actors.fakes import PATIENCE, coins


def state():
    hooks = sys.excepthook, logging.getLogRecordFactory(), signal.getsignal(signal.SIGINT)
    return dict(os.environ), hooks, faulthandler.is_enabled(), logging.root.handlers[:], sys.path[0]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


terminations = []
signal.signal(signal.SIGTERM, lambda *_: terminations.append(1))
mpe.Engine(1).close()
before = state()

with mpe.Engine(1, ray="local") as engine:
    result = engine.solve(coins(), {}, PATIENCE, target=-4.5)
    during = state()
    signal.raise_signal(signal.SIGTERM)
    children = psutil.Process().children(recursive=True)
    sockets = [s for p in [psutil.Process(), *children] for s in p.net_connections("inet")]
    commands = [" ".join(child.cmdline()) for child in children]
    home = Path(children[0].environ()["HOME"])
    compiled_again = [str(path) for path in home.rglob("*.nbi")]
signal.raise_signal(signal.SIGTERM)
psutil.wait_procs([child for child in children if is_alive(child)], timeout=1)

facts = {
    "answered": result.states is not None,
    "unchanged": [before == during, before == state()],
    "terminations": len(terminations),
    "addresses": sorted({end.ip for s in sockets for end in (s.laddr, s.raddr) if end}),
    "commands": commands,
    "compiled_again": compiled_again,
    "left": [
        *(repr(child) for child in children if is_alive(child)),
        *(thread.name for thread in threading.enumerate()[1:]),
        *(str(folder) for folder in [home] if folder.exists()),
    ],
}
if "--isolated" in sys.argv:
    lines = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counters = {
        names[0] + name: int(value)
        for names, values in zip(lines[::2], lines[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }
    facts["tried_to_leave"] = counters["Ip:OutNoRoutes"] + counters["Udp:OutDatagrams"]
print(json.dumps(facts))
