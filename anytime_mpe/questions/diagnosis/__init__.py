"""Diagnosis: ranked faults, the next tests and the findings' impact, from several queries."""
