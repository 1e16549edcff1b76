"""The cycle relaxation of a network in Ising form, and the subproblems that it leaves."""
