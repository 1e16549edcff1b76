# The whole pipeline in a few seconds. It is for trying things out: its selectors are poor.
families: [multiply-connected, noisy-or, ising, dense]
scale: 0.3
instances: 4
exact_instances: 2
marginal_instances: 1
posterior_instances: 1
adaptation_instances: 1
unfamiliar_families: [parity]
solvers: [lns, annealing, sgs-fs, gibbs]
pilot_instances: 1
finalists: 3
deadlines: [0.005, 0.015, 0.04]
memory_mb: [4, 256]
folds: 3
population: 4
generations: 2
trees: 4
