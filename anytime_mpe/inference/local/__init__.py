"""What local search and sampling share.

The searching solvers keep each table's selected entry, and each state's score. A move updates only
the variable's neighbours. A step compares at most ``window`` variables (all that improve, if they
are fewer), so its work does not depend on the size of the network. With more than 512 free
variables, noise falls in a region that drifts through the network, which keeps the walk in the
processor's cache.

While searching, a zero costs more than the whole range of the model's finite scores. Scores are
recomputed from time to time against drift, and an answer is scored afresh before it is reported.

Sampling goes parents first. In a Markov network it goes in file order, and each table counts for
the last of its variables.
"""
