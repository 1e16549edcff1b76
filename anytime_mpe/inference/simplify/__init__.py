"""Smaller networks that have the same answer.

The solvers of a query in one process share one simplified network, which has the same best score as
the query's. These steps repeat while they remove a tenth of the states:

1. Arc consistency removes the states that evidence and zeros rule out.
2. Variables left with one state go, and each table is added into any other that covers its scope.
3. A variable is eliminated if the table that replaces it is no larger than its own largest table.
   That takes leaves, chains and most functional variables.
4. Dead-end elimination (Goldstein's criterion) removes each state that another never does worse
   than.

Where the tables are large and pairwise, step 4 also comes first, since it often halves what the
others have to copy; ``gls`` and ``annealing`` then start at once, on what that leaves. Steps 3 and
4 lose runners-up and probability mass, so ``top_k`` and sums use only the first two.
"""
