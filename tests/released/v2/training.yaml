families: [multiply-connected, ising]
scale: 0.3
instances: 3
exact_instances: 1
marginal_instances: 1
solvers: [lns, annealing, gibbs]
pilot_instances: 1
finalists: 2
deadlines: [0.005, 0.02]
memory_mb: [4, 256]
folds: 2
population: 4
generations: 2
trees: 3
