"""Goes back through the layers that a beam has left: for posteriors, or for draws."""

import numpy as np

from anytime_mpe.jit import Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.elimination.buckets import Layout
from anytime_mpe.kernels.random import random_below, random_unit
from anytime_mpe.kernels.sums.beam import VARIANCE, WIDEST, Beam, Layers, is_inlet


@kernel
def clear_inlets(layout: Layout, layers: Layers, beliefs: Floats) -> None:
    """Put zeros in place of the exact messages that layers receive."""
    for rank in layers.ranks:
        view = layout.buckets[rank]["head"]
        while view >= 0:
            own = layout.views[view]
            if is_inlet(layout, layers, view):
                for entry in range(own["offset"], own["offset"] + int(own["entries"])):
                    beliefs[entry] = 0.0
            view = own["next"]


@subroutine
def _add_to_inlets(layout: Layout, layers: Layers, beam: Beam, layer: int, beliefs: Floats) -> None:
    arcs, flows = beam.arcs[beam.arc_start[layer] : beam.arc_start[layer + 1]], beam.arc_weights
    view, inlets = (
        layout.buckets[layers.ranks[layer]]["head"],
        beam.inlets[beam.inlet_start[layer] :],
    )
    while view >= 0:
        if is_inlet(layout, layers, view):
            for arc in range(len(arcs)):  # a message has its lowest rank fastest
                beliefs[np.uint64(inlets[arcs[arc]["tail"]] + arcs[arc]["state"])] += flows[arc]
            inlets = inlets[beam.counts[layer] :]
        view = layout.views[view]["next"]


@kernel
def send_flows(
    layout: Layout, layers: Layers, beam: Beam, last: int, first: int, beliefs: Floats, out: Floats
) -> None:
    """Take the posteriors of the nodes after layer ``last - 1``, in ``weights``, back to ``first``.

    ``out`` gains the layers' posteriors, laid out as ``layout.unary``, and ``beliefs`` the inlets'.
    The variance is that of Horvitz and Thompson, relative to the square of the sum.
    """
    flows, nodes = beam.arc_weights, beam.weights
    for layer in range(last - 1, first - 1, -1):
        arcs, variance = beam.arcs[beam.arc_start[layer] : beam.arc_start[layer + 1]], 0.0
        for arc in range(len(arcs)):
            flows[arc] = nodes[arcs[arc]["head"]] * arcs[arc]["share"]
            variance += flows[arc] ** 2 * arcs[arc]["missed"]
        beam.totals[VARIANCE] += variance / WIDEST
        for node in range(beam.counts[layer]):
            nodes[node] = 0.0
        own = out[layout.buckets[layers.ranks[layer]]["unary"] :]
        for arc in range(len(arcs)):
            nodes[arcs[arc]["tail"]] += flows[arc]
            own[arcs[arc]["state"]] += flows[arc]
        _add_to_inlets(layout, layers, beam, layer, beliefs)


@subroutine
def _line_up(
    nodes: Ints, shuffled: Ints, first: Ints, after: Ints, counts: Floats, rng: Ints
) -> None:
    """List each node's draws in a random order, and count them."""
    for node in range(len(first)):
        first[node], counts[node] = -1, 0.0
    for place in range(len(shuffled) - 1, -1, -1):
        other = random_below(rng, place + 1)
        draw, shuffled[other] = shuffled[other], shuffled[place]
        shuffled[place], node = draw, nodes[draw]
        after[draw], first[node] = first[node], draw
        counts[node] += 1


@kernel
def draw_paths(beam: Beam, last: int, first: int, nodes: Ints, shuffled: Ints, out: Ints) -> None:
    """Take each draw back from its node in ``nodes`` after layer ``last - 1`` to layer ``first``.

    A node's draws are spread over its arcs by systematic sampling. ``out`` goes by layer and draw.
    """
    after, counts, points = beam.entries, beam.arc_weights, beam.arc_proved
    for layer in range(last - 1, first - 1, -1):
        waiting, states = beam.slots[: beam.counts[layer + 1]], out[layer * len(nodes) :]
        _line_up(nodes, shuffled, waiting, after, counts, beam.rng)
        for draw in range(len(nodes)):
            points[nodes[draw]] = 1e-6 + (1 - 2e-6) * random_unit(beam.rng)
        for place in range(beam.arc_start[layer], beam.arc_start[layer + 1]):
            arc = beam.arcs[place]
            head = arc["head"]
            if waiting[head] < 0:
                continue
            # The shares are rounded, and every draw must find an arc.
            points[head] += counts[head] * arc["share"] * (1 + 1e-9)
            while points[head] >= 1 and waiting[head] >= 0:
                draw = waiting[head]
                nodes[draw], states[draw] = arc["tail"], arc["state"]
                waiting[head], points[head] = after[draw], points[head] - 1
