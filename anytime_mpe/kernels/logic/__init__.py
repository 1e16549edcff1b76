"""Loops over the Boolean gates that a network holds."""
