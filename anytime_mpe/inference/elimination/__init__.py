"""Elimination orders, and the elimination of variables along them.

One kernel computes bucket messages for the clique tree, mini-buckets, simplification, ``lns``,
crossover and sums. It first lays the elimination out, which gives its exact memory, and only then
allocates. A solver that would exceed ``memory_limit`` retires and the others go on.

A first order comes from min-fill, weighted by domain size. Simulated annealing then rotates its
contraction tree (Kalachev, Panteleev and Yung, 2021), which can make the cliques smaller by orders
of magnitude, as on pedigrees. Networks of more than about 3,000 variables, and orders that must sum
first, get randomised min-fill instead. The search for a better order may take a fifth of the work
that eliminating in the best one so far would. ``clique-tree`` keeps an order for the whole model
with the engine. It uses that order, less the observed variables, whenever doing so is cheaper than
simplifying the network and ordering it afresh.
"""
