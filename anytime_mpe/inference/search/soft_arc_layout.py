"""Lays a network out for soft arc consistency."""

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError, array_bytes
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.search import soft_arc_revision
from anytime_mpe.kernels.search.agenda import fill, new_agenda
from anytime_mpe.kernels.search.blocks import WIDTH
from anytime_mpe.kernels.search.soft_arcs import (
    ARC,
    CONSTANT,
    DEGREE,
    LIVE,
    RUN,
    VARIABLE,
    WORST,
    SoftArcs,
)

SLICE_ENTRIES = 150_000


def _whole_blocks(lengths: Ints) -> Ints:
    return -(-lengths // WIDTH) * WIDTH


def new_blocks(blocks: int, memory: MemoryBudget) -> Floats:
    """Zeros, of which each block is one line of the processor's cache."""
    scores = memory.zeros((blocks + 1) * WIDTH)
    return scores[-scores.ctypes.data // 8 % WIDTH :][: blocks * WIDTH]


def laid_out(net: Network, memory: MemoryBudget) -> Sliced[SoftArcs]:
    """It still needs `direct` and `reset`.

    The scores are the constant, each variable's states and facts, what has moved along each arc,
    and each table's flag.
    """
    arities, entries = np.diff(net.slot_start), np.diff(net.table_start)
    arcs = memory.zeros(len(net.link_table), ARC, extra=array_bytes(net, 10, 5, 6, 4))
    arcs["variable"], arcs["table"] = net.slot_variable[net.link_slot], net.link_table
    arcs["size"] = sizes = net.sizes[arcs["variable"]]
    arcs["is_pair"] = is_pair = (arities == 2)[net.link_table]
    unary = WIDTH + starts_of(_whole_blocks(net.sizes) + WIDTH)
    moved = unary[-1] + starts_of(_whole_blocks(sizes))
    rows = starts_of(entries[net.link_table] * is_pair)
    if (blocks := int(moved[-1] + len(arities)) // WIDTH + 1) * WIDTH >= 2**32:
        raise OverBudgetError("needs more scores than it can number")
    arcs["moved"], arcs["open"], arcs["rows"] = moved[:-1], moved[-1] + net.link_table, rows[:-1]
    variables = np.zeros(len(net.sizes), VARIABLE)
    variables["unary"], variables["facts"] = unary[:-1], unary[1:] - WIDTH
    variables["first_arc"], variables["end_arc"] = net.link_start[:-1], net.link_start[1:]
    members = memory.zeros(unary[-1], np.uint32)
    members[WIDTH:] = np.arange(WIDTH, unary[-1]) - unary[:-1].repeat(np.diff(unary))
    largest = entries[arities != 2].max(initial=1)
    soft = SoftArcs(
        run=np.zeros(1, RUN),
        variables=variables,
        arcs=arcs,
        first_arcs=np.empty(len(arities), np.int64),
        rows=new_blocks(rows[-1] // WIDTH + 2, memory),
        scores=new_blocks(blocks, memory),
        members=members,
        trail=new_blocks(3 * blocks, memory),
        trail_starts=memory.empty(3 * blocks, np.int64),
        saved=memory.zeros(blocks, np.int64),
        unrevised=new_agenda(len(arities)),
        changed=new_agenda(len(variables)),
        doubted=new_agenda(len(variables)),
        shift=np.empty(net.sizes.max(initial=0)),
        entries=memory.empty(largest),
        positions=memory.empty(largest, np.int64),
    )
    count_pass(net, slots=60, calls=60)
    yield
    direct(net, soft, np.arange(len(variables)))
    link = 0
    while link < len(arcs):
        yield
        link = soft_arc_revision.copy_rows(net, soft, link, SLICE_ENTRIES)
        count(6 * min(SLICE_ENTRIES, rows[-1]))
    return soft


def direct(net: Network, soft: SoftArcs, rank: Ints) -> None:
    """Let losses flow to the variables of low ``rank``. The tables farthest upstream go first."""
    ranks = rank[soft.arcs["variable"]]
    links = np.argsort(net.link_table * len(rank) + ranks)
    firsts, lasts = links[net.slot_start[:-1]], links[net.slot_start[1:] - 1]
    soft.arcs["next"][links[:-1]] = links[1:]
    soft.arcs["next"][lasts] = firsts
    soft.arcs["is_first"] = False
    soft.arcs["is_first"][firsts] = True
    in_turn = np.argsort(-ranks[lasts] * len(rank) - ranks[firsts], kind="stable")
    soft.first_arcs[:] = firsts[in_turn]
    soft.arcs["turn"] = np.argsort(in_turn)[net.link_table]
    count_pass(net, slots=60, calls=20)


def reset(net: Network, soft: SoftArcs) -> None:
    """Start from the network's own scores, none of which may be positive."""
    scores, unary, facts = soft.scores, soft.variables["unary"], soft.variables["facts"]
    scores.fill(0)
    scores[: len(soft.members)] = -np.inf
    scores[CONSTANT] = net.constant
    scores[(unary - net.state_start[:-1]).repeat(net.sizes) + np.arange(len(net.unary))] = net.unary
    scores[facts + LIVE], scores[facts + DEGREE] = net.sizes, np.diff(net.link_start)
    scores[facts + WORST] = np.inf
    scores[soft.arcs["open"]] = 1
    fill(soft.unrevised, len(soft.first_arcs))
    fill(soft.changed, len(net.sizes))
    run = soft.run[0]
    run["threshold"], run["cut"], run["checked"], run["trail"] = -np.inf, -np.inf, np.nan, 0
    count_pass(net, slots=10, calls=20)
