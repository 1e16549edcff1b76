"""A beam of weighted partial assignments, guided by mini-buckets, and draws from what it leaves.

Each *layer* assigns one variable. A *node* of the beam has the states that later layers still
depend on, packed in words, so that paths which agree on those merge. Where there are more *arcs*
to the next layer than the beam is wide, they are resampled without bias, and none is taken twice
(Fearnhead and Clifford, 2003). A path's weight counts mini-bucket messages for the layers to come.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import Flags, Floats, Ints, ReadFloats, kernel, records, subroutine
from anytime_mpe.kernels.elimination.buckets import Layout
from anytime_mpe.kernels.powers import log10, power_of_ten
from anytime_mpe.kernels.random import random_unit
from anytime_mpe.kernels.search.pseudo_tree import PseudoTree

ARC = np.dtype(
    [
        *((name, "u2") for name in ("tail", "head", "state")),
        ("missed", "u2"),  # the chance that resampling would have dropped it, times WIDEST
        ("share", "f8"),  # of its head's weight
    ],
    align=True,
)
WIDEST = 2**15
LOG10_WEIGHT, LOG10_DROPPED, HAS_UNDERFLOWED, VARIANCE = range(4)
_LEAST_WEIGHT = 1e-140  # of the layer's largest, so that the product of two stays above zero
_FULL_ENOUGH, _MOST_THRESHOLDS = 0.9, 30


class Layers(NamedTuple):
    ranks: Ints  # by layer
    last_use: Ints  # by rank: the last layer that depends on it
    field: Ints  # by rank: its place in a node's words
    bits: int  # of a field
    is_layer: Flags  # by rank


class Beam(NamedTuple):
    """Nodes' words lie a word at a time, ``width`` apart. Arcs lie a layer at a time.

    So do *inlets*: the entries that nodes select in the exact messages from ranks without a layer.
    """

    width: int
    counts: Ints  # of nodes, before each layer and after the last
    arc_start: Ints
    arcs: Annotated[NDArray[Any], records(ARC)]
    inlet_start: Ints
    inlets: Annotated[NDArray[np.int32], records(np.dtype(np.int32))]  # by message and node
    words: Ints
    new_words: Ints
    masks: Ints  # by word: the fields that outlast the layer
    weights: Floats  # by node
    proved: Floats  # by node: the part of its weight that is not from resampling
    scores: Floats  # by state and node
    arc_weights: Floats
    arc_proved: Floats
    entries: Ints
    slots: Ints  # a hash table of nodes
    guide: Ints  # by layer, the states of a path that is always kept; then its node, or -1
    totals: Floats  # LOG10_WEIGHT: the unit of the weights; LOG10_DROPPED, and so on
    rng: Ints


@subroutine
def _give_fields(layout: Layout, layers: Layers, free: Ints) -> int:
    fields = spare = 0
    for layer in range(len(layers.ranks)):
        rank = layers.ranks[layer]
        bucket = layout.buckets[rank]
        if not spare:
            free[0], spare, fields = fields, 1, fields + 1
        spare -= 1
        layers.field[rank] = free[spare]
        ended = spare
        for message in range(bucket["first_message"], bucket["first_message"] + bucket["messages"]):
            for slot in range(layout.views[message]["start"], layout.views[message]["end"]):
                other = layout.slots[slot]["rank"]
                is_new = layers.last_use[other] == layer
                for place in range(ended, spare):
                    is_new &= free[place] != layers.field[other]
                if is_new:
                    free[spare], spare = layers.field[other], spare + 1
        if layers.last_use[rank] == layer:
            free[spare], spare = layers.field[rank], spare + 1
    return fields


@kernel
def list_layers(layout: Layout, tree: PseudoTree, layers: Layers, stack: Ints) -> int:
    """The buckets whose messages are inexact, depth first and small subtrees first.

    Returns how many fields a node needs.
    """
    stack[0], height, count = len(tree.nodes) - 1, 1, 0
    while height:
        height -= 1
        rank = stack[height]
        if rank < 0:
            continue
        node = tree.nodes[rank]
        stack[height], stack[height + 1] = node["next_sibling"], node["first_child"]
        height += 1 + node["split"]
        if node["split"] and node["parent"] >= 0:
            layers.ranks[count], layers.last_use[rank] = rank, count
            view = layout.buckets[rank]["head"]
            while view >= 0:
                for slot in range(layout.views[view]["start"], layout.views[view]["end"]):
                    layers.last_use[layout.slots[slot]["rank"]] = count
                view = layout.views[view]["next"]
            count += 1
    return _give_fields(layout, layers, stack)


@subroutine
def is_inlet(layout: Layout, layers: Layers, view: int) -> bool:
    return layout.views[view]["sender"] >= 0 and not layers.is_layer[layout.views[view]["sender"]]


@subroutine
def _place_of(layers: Layers, rank: int) -> tuple[int, int]:
    """The word of a rank's field, and its shift."""
    per_word = 63 // layers.bits
    return layers.field[rank] // per_word, layers.field[rank] % per_word * layers.bits


@subroutine
def _find_entries(
    layout: Layout, layers: Layers, beam: Beam, layer: int, view: int, skipped: int
) -> int:
    """The entry of a view for each node, and the masks. Returns the slots that it read."""
    own, entries = layout.views[view], beam.entries[: beam.counts[layer]]
    mask, offset = (1 << layers.bits) - 1, own["offset"]
    for node in range(len(entries)):
        entries[node] = offset
    for slot in range(own["start"] + skipped, own["end"]):
        rank, stride = layout.slots[slot]["rank"], np.uint32(layout.slots[slot]["stride"])
        word, shift = _place_of(layers, rank)
        words = beam.words[word * beam.width :]
        for node in range(len(entries)):
            entries[node] += np.int64(np.uint32(words[node] >> shift & mask)) * np.int64(stride)
        if layers.last_use[rank] == layer:
            beam.masks[word] &= ~(mask << shift)
    return own["end"] - own["start"] - skipped


@subroutine
def _score_arcs(
    values: ReadFloats, layout: Layout, messages: Floats, layers: Layers, beam: Beam, layer: int
) -> int:
    """In log10, the bucket over the messages that stood for it. Returns the work for a node."""
    bucket, count = layout.buckets[layers.ranks[layer]], beam.counts[layer]
    entries, sent, work = beam.entries, beam.arc_weights[:count], 0
    for node in range(count):
        sent[node] = 0.0
    for message in range(bucket["first_message"], bucket["first_message"] + bucket["messages"]):
        work += 3 + _find_entries(layout, layers, beam, layer, message, 0) // 2
        for node in range(count):
            sent[node] += messages[np.uint64(entries[node])]
    for state in range(bucket["size"]):
        scores, unary = beam.scores[state * count :], layout.unary[bucket["unary"] + state]
        for node in range(count):
            scores[node] = unary - sent[node]
    view, used = bucket["head"], beam.inlet_start[layer]
    while view >= 0:
        own = layout.views[view]
        work += 2 + bucket["size"] + _find_entries(layout, layers, beam, layer, view, 1) // 2
        source = messages if own["sender"] >= 0 else values
        for state in range(bucket["size"]):
            scores = beam.scores[state * count :]
            shifted = source[state * layout.slots[own["start"]]["stride"] :]
            for node in range(count):
                scores[node] += shifted[np.uint64(entries[node])]
        if is_inlet(layout, layers, view):
            inlets, used = beam.inlets[used:], used + count
            for node in range(count):
                inlets[node] = entries[node]
        view = own["next"]
    beam.inlet_start[layer + 1] = used
    return work


@subroutine
def _weigh_arcs(beam: Beam, count: int, size: int) -> None:
    """Turn the scores into weights, of which the largest is 1."""
    scores, logs, best, faint = beam.scores[: count * size], beam.arc_weights, -np.inf, 0
    for node in range(count):
        logs[node] = log10(beam.weights[node])
    for state in range(size):
        own = scores[state * count :]
        for node in range(count):
            own[node] += logs[node]
    for arc in range(len(scores)):
        best = scores[arc] if scores[arc] > best else best
    for arc in range(len(scores)):
        weight = power_of_ten(scores[arc] - best)
        faint += (weight < _LEAST_WEIGHT) & (scores[arc] > -np.inf)
        scores[arc] = weight if weight >= _LEAST_WEIGHT else 0.0

    beam.totals[LOG10_WEIGHT] += best
    beam.totals[HAS_UNDERFLOWED] += faint


@subroutine
def _threshold(weights: Floats, width: int) -> float:
    """The weight from which an arc is kept for sure, so that nearly ``width`` are kept in all."""
    threshold, before = np.inf, -1
    for _ in range(_MOST_THRESHOLDS):
        sure, rest = 0, 0.0
        for arc in range(len(weights)):
            sure += weights[arc] >= threshold
            rest += 0.0 if weights[arc] >= threshold else weights[arc]
        if rest == 0 or sure == before or sure + rest / threshold >= _FULL_ENOUGH * width:
            break
        threshold, before = rest / (width - sure) * (1 + 1e-9), sure
    return threshold


@subroutine
def _resample(beam: Beam, layer: int, size: int) -> int:
    """Keep each arc with a chance in proportion to its weight, by Deville's systematic sampling.

    The chances lie end to end, and one arc is kept from each unit of them. Each unit has a random
    point of its own, or else nodes that are alike would all take the same state.
    """
    count, arcs = beam.counts[layer], beam.arcs[beam.arc_start[layer] :]
    scale = 1 / _threshold(beam.scores[: count * size], beam.width - 1)
    end, point, kept, dropped = 0.0, random_unit(beam.rng), 0, 0.0
    guided, beam.guide[-1] = beam.guide[-1], -1
    for node in range(count):
        proved = beam.proved[node]
        for state in range(size):
            weight = beam.scores[np.uint64(state * count + node)]
            chance = min(weight * scale, 1.0)
            if node == guided and state == beam.guide[layer] and weight > 0:
                chance, beam.guide[-1] = 1.0, kept
            taken = chance == 1.0
            if not taken:
                start, end = end, end + chance
                taken = start <= point < end
                if end >= 1.0:  # it reaches into the next unit, and can be kept only once
                    end -= 1.0
                    is_next = not taken and random_unit(beam.rng) * start < end
                    point = -1.0 if is_next else end + (1 - end) * random_unit(beam.rng)
                    taken |= is_next
            # Written either way, and overwritten unless it is taken, which spares a branch.
            arc = arcs[kept]
            arc["tail"], arc["state"], arc["missed"] = node, state, int((1 - chance) * WIDEST)
            beam.arc_weights[kept], beam.arc_proved[kept] = weight / chance, proved * weight
            dropped += 0.0 if taken else proved * weight
            kept += taken
    if dropped > 0:
        both = beam.totals[LOG10_DROPPED], beam.totals[LOG10_WEIGHT] + np.log10(dropped)
        beam.totals[LOG10_DROPPED] = max(both) + np.log10(1 + 10 ** (min(both) - max(both)))
    return kept


@subroutine
def _extend(layers: Layers, beam: Beam, layer: int, kept: int) -> bool:
    """Write the words at the head of each arc. Returns whether two may be the same."""
    rank, arcs, may_merge = layers.ranks[layer], beam.arcs[beam.arc_start[layer] :], False
    own_word, shift = _place_of(layers, rank)
    for word in range(len(beam.masks)):
        old, new = beam.words[word * beam.width :], beam.new_words[word * beam.width :]
        mask, factor = beam.masks[word], int(word == own_word and layers.last_use[rank] > layer)
        for arc in range(kept):
            state = np.int64(arcs[arc]["state"]) * factor
            new[arc] = (old[arcs[arc]["tail"]] & mask) | (state << shift)
        may_merge |= mask != -1
        beam.masks[word] = -1
    return may_merge or layers.last_use[rank] == layer


@subroutine
def _node_of(beam: Beam, arc: int, nodes: int, last_slot: int) -> int:
    """The node that has the words at this arc's head, or else ``nodes``."""
    key = np.uint64(0)
    for word in range(len(beam.masks)):
        key = (key ^ np.uint64(beam.new_words[word * beam.width + arc])) * np.uint64(
            0x9E3779B97F4A7C15
        )
        key ^= key >> np.uint64(32)
    slot = np.int64(key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) & last_slot
    while beam.slots[slot] >= 0:
        node, differ = beam.slots[slot], 0
        for first in range(0, len(beam.words), beam.width):
            differ |= beam.words[first + node] ^ beam.new_words[first + arc]
        if not differ:
            return node
        slot = slot + 1 & last_slot
    beam.slots[slot] = nodes
    return nodes


@subroutine
def _merge(beam: Beam, layer: int, kept: int, may_merge: bool) -> None:
    """Make the next layer's nodes, and give each arc its share of its head's weight."""
    arcs, nodes, slots = beam.arcs[beam.arc_start[layer] :], 0, 4
    while slots < 4 * kept and may_merge:
        slots *= 2
    for slot in range(slots):
        beam.slots[slot] = -1
    for arc in range(kept):
        beam.weights[arc] = beam.proved[arc] = 0.0
    for arc in range(kept):
        head = _node_of(beam, arc, nodes, slots - 1) if may_merge else arc
        arcs[arc]["head"] = head
        if head == nodes:
            for word in range(len(beam.masks)):
                beam.words[word * beam.width + head] = beam.new_words[word * beam.width + arc]
            nodes += 1
        beam.weights[head] += beam.arc_weights[arc]
        beam.proved[head] += beam.arc_proved[arc]
    for arc in range(kept):
        arcs[arc]["share"] = beam.arc_weights[arc] / beam.weights[arcs[arc]["head"]]
    if beam.guide[-1] >= 0:
        beam.guide[-1] = arcs[beam.guide[-1]]["head"]
    for node in range(nodes):
        beam.proved[node] /= beam.weights[node]
        beam.totals[HAS_UNDERFLOWED] += beam.proved[node] < _LEAST_WEIGHT
    beam.counts[layer + 1], beam.arc_start[layer + 1] = nodes, beam.arc_start[layer] + kept


@kernel
def advance_beam(
    values: ReadFloats,
    layout: Layout,
    messages: Floats,
    layers: Layers,
    beam: Beam,
    layer: int,
    work: int,
) -> tuple[int, int]:
    """Go on from ``layer`` for about ``work``. Returns the next layer, and the work done."""
    done = 0
    while layer < len(layers.ranks) and beam.counts[layer] and done < work:
        count, size = beam.counts[layer], layout.buckets[layers.ranks[layer]]["size"]
        scoring = _score_arcs(values, layout, messages, layers, beam, layer)
        _weigh_arcs(beam, count, size)
        kept = _resample(beam, layer, size)
        _merge(beam, layer, kept, _extend(layers, beam, layer, kept))
        done += (count + 8) * (scoring + 12 * size) + kept * (16 + 3 * len(beam.masks))
        layer += 1
    return layer, done
