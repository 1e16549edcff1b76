# The configuration of the shipped selectors: anytime-mpe train configs/training.yaml
# Any key may be left out. The values here are the defaults.
version: 1
seed: 0

# Generated instances. Each has a network of its own.
families: [polytree, two-level, multiply-connected, grid, temporal, noisy-or, code, pedigree,
           ising, bipartite, labelling, dense, protein, constraints, relational]
scale: 1.0            # multiplies the largest size that each family draws
instances: 60         # of each family, for every selector
exact_instances: 100  # more of each family, on which only the clique tree runs

# Your own models, in folders relative to this file. A model is run with each row of NAME.cases.csv
# if there is one, else with MODEL.evid, else without evidence.
folders: []

# The candidates of the approximate selector; none listed means every registered solver. All run in
# a pilot, and the few that best complement each other go on to the other instances.
solvers: []
favourites: [lns, gls, annealing, soft-arc]   # go on whatever the pilot shows, and form the hedge
pilot_instances: 3    # of each family and folder
finalists: 8

# One traced run labels every deadline, in seconds of CPU time, and every memory limit.
deadlines: [0.01, 0.03, 0.1, 0.3, 1.0]
long_share: 0.4       # of the instances run to the last deadline; the rest stop at the one before
memory_mb: [16, 128, 1024]    # each job may really take the largest

# Learning.
folds: 5              # of cross-validation, grouped by network
population: 20        # of the genetic wrapper
generations: 20
trees: 40             # in bagging, boosting and regression; gradient boosting has four times as many
