"""A real service on a loopback port, and models to ask it about."""

import json
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from anytime_mpe.model.marks import Marks
from anytime_mpe.model.model import Model
from anytime_mpe.service.access import Access
from anytime_mpe.service.app import Service
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.server import Server, listen, url_of

PATIENCE = 45
TOKEN = "only-for-these-tests"
RAIN_UAI = b"BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.8 0.2\n4\n0.9 0.1 0.3 0.7\n"
RAIN_BIF = b"""network rain {}
variable Rain { type discrete [2] { no, yes }; }
variable Lawn { type discrete [2] { dry, wet }; }
probability (Rain) { table 0.8, 0.2; }
probability (Lawn | Rain) { (no) 0.9, 0.1; (yes) 0.3, 0.7; }
"""
RAIN = Model.bayesian(
    {"Rain": ["no", "yes"], "Lawn": ["dry", "wet"]},
    {"Rain": ([], [0.8, 0.2]), "Lawn": (["Rain"], [[0.9, 0.1], [0.3, 0.7]])},
)
OVEN = Model.from_factors(
    {"Element": ["ok", "broken"], "Heat": ["hot", "cold"]},
    [(["Element"], np.array([0.9, 0.1])), (["Element", "Heat"], np.array([[0.9, 0.1], [0, 1]]))],
    directed=True,
    intervals={"Heat": [np.inf, 150, 0]},
    marks=Marks({"Element": "Heater"}, {"Element": {"broken": "burnt out"}}, {"Element": []}),
)
# With this target a query ends at the optimum, whichever solvers run.
WET = {"model": "rain", "evidence": {"Lawn": "wet"}, "deadline": PATIENCE, "target": -0.86}
ENDLESS = {"model": "tangle", "solvers": ["gibbs"], "deadline": 60}


def tangle(variables=60):
    """Every pair interacts, so that no proof ends a query early."""
    pairs = np.transpose(np.triu_indices(variables, 1))
    tables = 0.5 + np.random.default_rng(0).random(4 * len(pairs))
    return Model([2] * variables, 2 * np.arange(len(pairs) + 1), pairs.ravel(), tables)


class Client(httpx.Client):
    def __init__(self, url):
        unlimited = httpx.Limits(max_connections=None)
        super().__init__(
            base_url=url, timeout=PATIENCE, trust_env=False, limits=unlimited, verify=False
        )
        self.url = url

    def submit(self, question, **changes):
        response = self.post("/queries", json=question | changes)
        assert response.status_code == 202, response.text
        return response.headers["location"]

    def follow(self, query):
        with self.stream("GET", f"{query}/events") as response:
            return list(events(response))

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").text)
            for sample in family.samples
            if sample.name == f"anytime_mpe_{name}" and labels.items() <= sample.labels.items()
        )


def events(response):
    for line in response.iter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            kind = value
        elif field == "data":
            yield kind, json.loads(value)


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


@contextmanager
def serving(engine, token=None, *, served=None, roles=None, origins=(), port=0, **limits):
    models = {"rain": RAIN, "tangle": tangle()} if served is None else served
    access = Access(token=token, origins=origins, no_token=token is None)
    ready = threading.Event()
    server = Server(Service(engine, models, access, Limits(**limits), roles), ready.set)
    with listen("127.0.0.1", port) as listener, Client(url_of(listener)) as client:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            assert ready.wait(PATIENCE)
            yield client
        finally:
            server.should_exit = True
            thread.join()
