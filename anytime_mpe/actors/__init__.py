"""The meta-reasoner, the solver actor, and the two hosts that run them."""
