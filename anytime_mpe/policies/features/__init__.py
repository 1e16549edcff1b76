"""What the selectors know of a model and a query.

The features are these:

- ``nodes``, ``entries``: variables, and entries in all tables.
- ``topology``: 0 polytree, 1 two-level, 2 multiply connected, 3 undirected. A Bayesian network in a
  ``MARKOV`` file counts as undirected past 100,000 entries or 6,000 places in scopes.
- ``connectedness``, ``max_parents``: arcs for each node, and the most parents. A table over *k*
  variables counts as *k* - 1 arcs.
- ``mean_states``, ``max_states``: domain sizes.
- ``skewness``: from 0 for uniform rows to 1 for certain ones: the mean over tables of the mean over
  rows. Tables of one-state variables are left out.
- ``zeros``, ``ties``: the share of entries that are zero, and that equal the one before them in
  their row.
- ``coupling``, ``field_share``: the mean range in log10 of tables over several variables, and how
  the range of one-variable tables compares, from 0 to 1.
- ``table_size``, ``pair_share``: the mean entries of a table, and the share of pairwise ones among
  the tables over several variables.
- ``hard_share``, ``soft_share``: the shares of those tables that have a zero, and that have unequal
  entries other than zero.
- ``ising``: 1 if no variable has over two states, no table over four variables, and no entry is
  zero.
- ``attraction``: the share of pairwise tables that favour agreement.
- ``evidence_share``: the share of variables with an observed state.
- ``evidence_distribution``: 0 predictive (no observed variable has an unobserved parent), 2
  diagnostic (none has an unobserved child), else 1.
- ``width``, ``log10_tree_size``: log2 of the largest clique's entries, and log10 of all cliques'
  entries, in a rough minimum-degree elimination.
- ``core_nodes``, ``covered``: the variables left after the small cliques, and the share that the
  elimination got through.
- ``core_share``, ``width_share``: ``core_nodes`` over ``nodes``, and ``width`` over ``core_nodes``.
- ``query_share``: the share of the unobserved variables that are maximised: 1 for an MPE.
- ``dominated``: the share of tested states that another state of their variable always beats.
- ``measured``: 1 in the second plan. ``width`` and ``log10_tree_size`` are then those of a briefly
  annealed order of the simplified network, cut off at 10^13 entries, and ``core_nodes`` counts that
  network's variables.
- ``deadline``, ``workers``: the budget. Training runs solvers singly, so ``workers`` affects only
  how time is allocated.
- ``tree_load``, ``model_load``, ``memory_load``: log10 of the clique tree's work over the time, of
  preprocessing's work over the time, and of the tree's bytes over a worker's memory.

The work is bounded whatever the model's size. Table statistics and arcs come from at most 480
tables, once for each model. The elimination applies the evidence and, if there is time, the zeros
and dominance. It stops at about 0.5% of the deadline or 2 ms, and scales up what it has seen. Where
the whole model's tree is small for the deadline, that tree's figures are used instead.
"""
