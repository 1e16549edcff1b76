"""Each variable's probabilities, and that of the evidence."""
