"""Lets a gate copy an earlier one that computes the same function, however it is written."""

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.simplify.gates import Gates
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.kernels.logic import sweeping
from anytime_mpe.kernels.logic.gates import NO_GATE
from anytime_mpe.kernels.network import Network

NODES_PER_GATE, MOST_NODES = 200, 2**19
CACHED = 2**14
WORK_PER_STEP, SLICE_STEPS = 50, 20_000


def swept(net: Network, gates: Gates, memory: MemoryBudget) -> Sliced[Gates]:
    """The same assignments stay possible, and gates that formed no cycle form none."""
    variables, (tables,) = len(net.sizes), (gates.outputs >= 0).nonzero()
    outputs, starts, ends = np.zeros((3, variables), np.int64)
    table_of = np.full(variables, -1)
    table_of[gates.outputs[tables] >> 1] = tables
    (defined,) = (table_of >= 0).nonzero()
    tables = table_of[defined]
    outputs[defined] = gates.outputs[tables]
    starts[defined], ends[defined] = net.slot_start[tables], net.slot_start[tables + 1]
    inputs, levels = gates.inputs.copy(), np.full(variables, sweeping.UNKNOWN)
    definitions = sweeping.Definitions(outputs, starts, ends, inputs, levels)
    is_input = np.bincount(inputs[inputs != NO_GATE] >> 1, minlength=variables) > 0
    sweeping.number_levels(definitions, is_input.argsort(kind="stable"), np.empty_like(levels))

    nodes = min(NODES_PER_GATE * len(defined), MOST_NODES, memory.available // 128)
    diagrams = sweeping.Diagrams(
        nodes=memory.zeros(nodes + sweeping.STEPS_PER_GATE + variables + 1, sweeping.DECISION),
        buckets=memory.zeros(1 << (nodes // 4).bit_length(), np.int64),
        cache=memory.zeros(CACHED, sweeping.CONJUNCTION),
        stack=np.zeros(sweeping.STEPS_PER_GATE, sweeping.CONJUNCTION),
        functions=np.full(variables, sweeping.UNKNOWN),
        counts=np.array([1, 0, 0]),
    )
    diagrams.nodes["level"][0] = variables
    turns = defined[levels[defined].argsort()]
    count_pass(net, slots=20, calls=30)
    while diagrams.counts[sweeping.TURN] < len(turns):
        count(WORK_PER_STEP * sweeping.sweep(definitions, diagrams, turns, SLICE_STEPS))
        yield
    return Gates(gates.outputs, inputs)
