"""Engines, and the monitors that they make."""
