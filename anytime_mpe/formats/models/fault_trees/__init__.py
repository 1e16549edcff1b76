"""Static fault trees, read as Bayesian networks."""
