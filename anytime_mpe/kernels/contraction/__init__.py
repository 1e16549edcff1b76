"""Exact sums as products of two tables at a time, in slices that fit the processor's cache."""
