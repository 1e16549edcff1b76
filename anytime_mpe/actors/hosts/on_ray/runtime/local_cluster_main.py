"""The process that runs our Ray nodes. `PrivateRay` starts it, and sets its environment.

It lives until its standard input stirs or closes, so it cleans up after a parent that was killed.
"""

import json
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import psutil

from anytime_mpe.actors.hosts.on_ray.fingerprint import difference, fingerprinter
from anytime_mpe.actors.hosts.on_ray.runtime import guards
from anytime_mpe.actors.hosts.on_ray.runtime.addresses import Place
from anytime_mpe.model.errors import InputError

OBJECT_STORE_BYTES = 600 << 20  # on a cluster's node, Ray's default holds
LEAVE_SECONDS = 2.0
_BUILD_KEY = b"anytime-mpe build"


def _start_node(folder: Path, cpus: int, place: Place, store_bytes: int | None) -> Any:
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    options = RayParams(
        node_ip_address=place.address,
        gcs_server_port=place.port,
        gcs_address=place.head,
        temp_dir=str(folder / "ray"),
        num_cpus=cpus,
        object_store_memory=store_bytes,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
        **guards.NODE_OPTIONS,
    )
    return Node(options, head=not place.head, shutdown_at_exit=False, spawn_reaper=False)


def _start_private(folder: Path, cpus_per_node: list[int]) -> list[Any]:
    nodes: list[Any] = []
    for cpus in cpus_per_node:
        place = Place(head=nodes[0].gcs_address if nodes else None)
        nodes.append(_start_node(folder, cpus, place, OBJECT_STORE_BYTES))
    return nodes


def _start_in_cluster(folder: Path, cpus: int, place: Place) -> Any:
    """A node with another build is turned away here, or it would stop every new engine."""
    from anytime_mpe.actors.hosts.on_ray.runtime.head import reach_head

    ours = fingerprinter()()
    theirs = place.head and reach_head(place.head).internal_kv_get(_BUILD_KEY)
    if theirs and (reason := difference(str(place.head), json.loads(theirs), ours)):
        raise InputError(reason)
    node = _start_node(folder, cpus, place, None)
    if not place.head:
        node.get_gcs_client().internal_kv_put(_BUILD_KEY, json.dumps(ours).encode(), True)
    return node


def _run(folder: Path, cpus_per_node: list[int], place: Place | None, reply: TextIO) -> None:
    guards.guard_this_process()
    if place:
        nodes = [_start_in_cluster(folder, cpus_per_node[0], place)]
    else:
        nodes = _start_private(folder, cpus_per_node)
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
    print(json.dumps({"address": nodes[0].gcs_address, "raylets": raylets}), file=reply)
    while not (place and (dead := nodes[0].dead_processes())):
        time.sleep(0.5)
    lost_head = ", as it does when it has lost the head" if place.head else ""
    print(json.dumps({"error": f"Ray's {dead[0][0]} ended{lost_head}"}), file=reply)


def _clean_up(folder: Path, is_leaving: bool) -> None:
    own = psutil.Process()
    descendants = own.children(recursive=True)
    if is_leaving:  # a raylet that is asked to end tells the head, which would else wait for it
        for raylet in own.children():
            with suppress(psutil.Error):
                raylet.terminate()
                raylet.wait(LEAVE_SECONDS)
    for process in {*descendants, *own.children(recursive=True)}:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(descendants, timeout=0.5)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)  # our own group, which keeps the orphans of a node that died


def main() -> None:
    folder, (cpus_per_node, fields) = Path(sys.argv[1]), json.loads(sys.argv[2])
    place = Place(*fields) if fields else None
    reply = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def run() -> None:
        try:
            _run(folder, cpus_per_node, place, reply)
        except InputError as error:
            print(json.dumps({"refusal": str(error)}), file=reply)
        except Exception as error:
            print(json.dumps({"error": repr(error)}), file=reply)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        # On a thread, since Ray's native code can wait for a head for a minute, deaf to signals.
        threading.Thread(target=run, daemon=True).start()
        os.read(0, 1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _clean_up(folder, is_leaving=bool(place and place.head))


if __name__ == "__main__":
    main()
