"""Restart policies from run-length distributions.

SGS, ``hill-climbing``, ``tabu`` and ``gibbs`` follow the query's restart policy, and report every
finished try. The default is Luby's sequence, in units of the number of free variables (at least
16). An SGS with its own ``max_flips`` ignores the policy, and hill climbing always restarts at a
peak. The cost of an initialisation is reported in flips, as the ratio of the work that the kernel
has counted for each.
"""
