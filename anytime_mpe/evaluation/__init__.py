"""Scoring diagnoses on cases whose faults are known."""
