"""Solvers, portfolios and the default plan, compared on a folder of instances."""
