"""Connected components of a list of edges."""

from anytime_mpe.jit import Ints, ReadInts, kernel


@kernel
def count_merges(tails: ReadInts, heads: ReadInts, leaders: Ints) -> int:
    """How many of the edges join two components. ``leaders`` is scratch, an entry for each node."""
    for edge in range(len(tails)):
        leaders[tails[edge]] = tails[edge]
        leaders[heads[edge]] = heads[edge]
    merges = 0
    for edge in range(len(tails)):
        one, other = tails[edge], heads[edge]
        while leaders[one] != leaders[other]:  # Rem's algorithm, with splicing
            if leaders[one] < leaders[other]:
                one, other = other, one
            above = leaders[one]
            leaders[one] = leaders[other]
            merges += above == one
            one = above
    return merges
