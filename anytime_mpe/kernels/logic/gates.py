"""Boolean gates, found in tables and written back as tables.

The *literal* ``2 * variable + state`` says that a variable of two states is in that one. A *gate*
says that its output literal holds just when all its input literals do, which covers AND, OR and
NOT with any negations. A gate whose output is `FALSE` is a clause.
"""

import numpy as np

from anytime_mpe.jit import Floats, Ints, kernel, subroutine
from anytime_mpe.kernels.network import Network

FALSE, NO_GATE = -1, -2


@subroutine
def _odd_entry(net: Network, table: int, bit: int) -> int:
    """If the variable at ``bit`` follows from the others, and differs in one row: that entry."""
    start, end = net.table_start[table], net.table_start[table + 1]
    zeros = ones = last_zero = last_one = 0
    for entry in range(end - start):
        if net.values[start + entry] == 0:
            if net.values[start + (entry ^ bit)] == 0:
                return -1
            if entry & bit:
                ones, last_one = ones + 1, entry
            else:
                zeros, last_zero = zeros + 1, entry
    return last_one if ones == 1 else last_zero if zeros == 1 else -1


@kernel
def find_gates(net: Network, outputs: Ints, inputs: Ints) -> None:
    """Write each table's output literal, and by slot the inputs. Both start as `NO_GATE`."""
    for table in range(len(outputs)):
        first, end = net.slot_start[table], net.slot_start[table + 1]
        start, entries = net.table_start[table], net.table_start[table + 1] - net.table_start[table]
        is_logic, forbidden, odd, output = end - first > 1, 0, -1, -1
        for slot in range(first, end):
            is_logic &= net.sizes[net.slot_variable[slot]] == 2
        for entry in range(entries):
            if net.values[start + entry] == -np.inf:
                forbidden, odd = forbidden + 1, entry
            elif not is_logic or net.values[start + entry] != 0:
                is_logic = False
                break
        if is_logic and 2 * forbidden == entries:
            odd, output = -1, end
            while odd < 0 and output > first:
                output -= 1
                odd = _odd_entry(net, table, net.slot_stride[output])
        elif not is_logic or forbidden != 1:
            continue
        if odd >= 0:
            outputs[table] = FALSE
            for slot in range(first, end):
                literal = 2 * net.slot_variable[slot] + (odd & net.slot_stride[slot] > 0)
                if slot == output:
                    outputs[table] = literal
                else:
                    inputs[slot] = literal


@kernel
def split_gates(
    ranks: Ints, owners: Ints, inputs: Ints, parents: Ints, scratch: Ints, made: Ints, variable: int
) -> int:
    """Join inputs in pairs where they meet in an elimination tree, until no gate has over two.

    Each input starts at its entry of ``ranks``, and the last to be listed goes first there. The
    input that stands for a pair is overwritten, and the other becomes `NO_GATE`. ``made`` gets the
    output and inputs of each new gate, whose variables count from ``variable``. Returns how many.
    """
    count, edges = 0, len(inputs)
    heads, following = scratch[: len(parents)], scratch[len(parents) :][:edges]
    left, waiting, waiting_at = scratch[-3 * edges :], scratch[-2 * edges :], scratch[-edges:]
    for edge in range(edges):
        following[edge], heads[ranks[edge]] = heads[ranks[edge]], edge
        left[owners[edge]] += 1
    for rank in range(len(parents)):
        upcoming = heads[rank]
        while upcoming >= 0:
            edge, upcoming = upcoming, following[upcoming]
            gate = owners[edge]
            if left[gate] < 2:  # it counts from -1
                continue
            if waiting_at[gate] == rank:
                output, other = 2 * (variable + count) + 1, waiting[gate]
                made[3 * count], made[3 * count + 1] = output, inputs[other]
                made[3 * count + 2], inputs[other], inputs[edge] = inputs[edge], output, NO_GATE
                left[gate], count = left[gate] - 1, count + 1
            elif parents[rank] >= 0:
                following[edge], heads[parents[rank]] = heads[parents[rank]], edge
            if waiting_at[gate] != rank:
                waiting_at[gate], waiting[gate] = rank, edge
    return count


@kernel
def write_tables(gates: Ints, arities: Ints, scopes: Ints, tables: Floats) -> None:
    """From rows of an output and two inputs, which may repeat a variable. The output comes last."""
    slot = entry = 0
    for gate in range(len(arities)):
        output, first, second = gates[3 * gate], gates[3 * gate + 1], gates[3 * gate + 2]
        start = slot
        for literal in (first, second, output):
            is_new = literal != FALSE
            for earlier in range(start, slot):
                is_new &= scopes[earlier] != literal >> 1
            if is_new:
                scopes[slot] = literal >> 1
                slot += 1
        arities[gate] = slot - start
        for row in range(1 << (slot - start)):
            all_hold, holds = True, False
            for own in range(start, slot):
                literal = 2 * scopes[own] + (row >> (slot - 1 - own) & 1)
                all_hold &= literal ^ 1 != first and literal ^ 1 != second
                holds |= literal == output
            tables[entry] = all_hold == holds
            entry += 1
