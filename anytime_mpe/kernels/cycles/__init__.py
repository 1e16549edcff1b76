"""Kernels for the cycle relaxation of a network in Ising form."""
