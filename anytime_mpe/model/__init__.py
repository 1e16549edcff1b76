"""Networks, evidence, plans and results."""
