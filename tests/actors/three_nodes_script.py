"""A program on a cluster of two nodes, which a third joins. It prints where its queries ran."""

import json
import os

import ray

import anytime_mpe as mpe
from tests.actors.fakes import PATIENCE, Enumerate, Tell, coins, eventually, team, told

model = coins()


def places(count):
    """The address and niceness of each worker, once there are so many."""
    tell = Tell(lambda _: f"{ray.util.get_node_ip_address()} at nice {os.nice(0)}")

    def from_all():
        facts = told(engine.solve(model, {}, 1, portfolio=team(a=tell)))
        return len(facts) == count and sorted(facts)

    return eventually(from_all)


with mpe.Engine(ray="auto") as engine:
    before = places(2)
    print("Two nodes work.", flush=True)
    input()
    after = places(3)
    status = engine.solve(model, {}, PATIENCE, portfolio=team(a=Enumerate())).status
    print(json.dumps([before, after, engine.workers, status]))
