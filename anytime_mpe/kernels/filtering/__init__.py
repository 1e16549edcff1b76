"""The kernels of a filter."""
