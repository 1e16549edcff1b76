"""Numba functions over flat arrays. They allocate nothing and do no I/O."""
