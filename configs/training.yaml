# The configuration of the shipped selectors: anytime-mpe train configs/training.yaml
# Any key may be left out. A default that differs from the value here is in brackets.
version: 1
seed: 0

# Generated instances. Each has a network of its own.
families: [polytree, two-level, multiply-connected, grid, temporal, noisy-or, code, pedigree,
           ising, bipartite, labelling, dense, protein, constraints, relational, planning, formula,
           circuit, frequency, random-constraints, grid-glass, sparse-glass, dense-glass, side-chain,
           auction, colouring, cubic-glass, latin-square, max-sat, set-cover, stereo]
scale: 1.0              # multiplies the largest size that each family draws
instances: 32           # [60] of each family, for every selector of the MPE
exact_instances: 20     # [100] more of each family, on which only the clique tree runs
marginal_instances: 6   # [0] of each family and folder, for marginal MAP; with 0, the shipped selector serves
posterior_instances: 6  # [0] likewise, for posteriors

# How a query moves time among its solvers is learned from other instances, to the last of `deadlines`.
adaptation_instances: 6 # [0] of each family; with 0, the shipped weights serve
# These families are for that alone, so that it learns when the selectors are wrong.
unfamiliar_families: [clustering, facility-location, nk-landscape, parity, quadratic-assignment,
                      sigmoid, timetable, independent-set, potts-glass, point-matching, job-shop,
                      factorial-chains, discrepancy, texture, tour]

# Your own models, in folders relative to this file. A model is run with each row of NAME.cases.csv
# if there is one, else with MODEL.evid, else without evidence.
folders: []
# Output folders of `anytime-mpe compare` on those. Their runs of single solvers are not made again.
comparisons: []

# The solvers, and teams such as gls+lns, that may get time beside clique-tree and branch-and-bound.
# None listed means every registered solver, gls+lns and annealing+lns. All run in a pilot, and the
# few that best complement each other go on to the other instances.
solvers: []
# [lns, gls, annealing, soft-arc] These go on whatever the pilot shows.
favourites: [soft-arc, clause-learning, branch-and-cut, renormalisation, lns, gls, annealing,
             gls+lns, annealing+lns, belief-propagation, tabu, sgs-un]
pilot_instances: 2      # [3] of each family and folder
finalists: 12           # [8]

# One traced run labels every deadline, in seconds of CPU time, and every memory limit.
deadlines: [0.01, 0.03, 0.1, 0.3, 1.0]
long_deadlines: [3, 10, 30]   # [none] for the MPE only
long_share: 0.35        # [0.4] of the instances go on to the last of `deadlines`, and of those to each longer one
memory_mb: [16, 128, 1024]    # each solver of a job may really take the largest

# Learning.
folds: 5                # of cross-validation
population: 12          # [20] of the genetic wrapper
generations: 8          # [20]
trees: 40               # in bagging, boosting and regression; gradient boosting has four times as many
