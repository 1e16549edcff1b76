"""Times compiled-knowledge for compiled_knowledge.py, in a Python that may lack our package.

It reads a model and its cases as JSON, and writes a line of JSON for each question that it ends.
"""

import json
import math
import sys
import time

from ck.pgm import PGM
from ck.pgm_circuit.marginals_program import MarginalsProgram
from ck.pgm_circuit.mpe_program import MPEProgram
from ck.pgm_compiler import DEFAULT_PGM_COMPILER, NamedPGMCompiler

WARM_UP_SECONDS = 0.3


def network_of(job: dict) -> PGM:
    network = PGM()
    variables = [network.new_rv(name, states) for name, states in job["states"].items()]
    for scope, table in job["tables"]:
        factor = network.new_factor(*(variables[variable] for variable in scope))
        factor.set_dense().set_iter(table)
    return network


def posteriors_by(program: MarginalsProgram, states: dict):
    """How to ask, how to name what was found, and its log10 probability."""

    def ask(findings):
        program.compute_conditioned(*findings)
        return program.result_marginals

    def named(rows):
        pairs = zip(states.items(), rows, strict=True)
        return {name: dict(zip(own, row.tolist())) for (name, own), row in pairs}  # noqa: B905

    return ask, named, lambda: program.result_wmc


def explanations_by(program: MPEProgram, states: dict):
    def named(found):
        return {name: own[state] for (name, own), state in zip(states.items(), found, strict=True)}

    return lambda findings: program.mpe(*findings).mpe, named, lambda: program.mpe_result.wmc


def main() -> None:
    job = json.load(sys.stdin)
    clock, network = getattr(time, job["clock"]), network_of(job)
    indicators = {rv.name: dict(zip(rv.states, rv, strict=True)) for rv in network.rvs}
    circuit = DEFAULT_PGM_COMPILER(network)
    if circuit.circuit_top.is_zero:  # as the default of version 4.2.7 wrongly finds for Alarm
        circuit = NamedPGMCompiler.FE_MIN_FILL(network)
    sys.setrecursionlimit(100_000)  # it reads an MPE by recursion
    for program, questions_by in ((MPEProgram, explanations_by), (MarginalsProgram, posteriors_by)):
        ask, named, probability = questions_by(program(circuit), job["states"])
        until = time.perf_counter() + WARM_UP_SECONDS
        while time.perf_counter() < until:
            named(ask([]))
        seconds, scores = [], []
        for case in job["cases"]:
            start = clock()
            answer = named(ask([indicators[name][state] for name, state in case.items()]))
            seconds.append(clock() - start)
            del answer
            scores.append(math.log10(probability()) if probability() > 0 else -math.inf)
        print(json.dumps({"seconds": seconds, "scores": scores}), flush=True)


if __name__ == "__main__":
    main()
