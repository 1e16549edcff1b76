"""What to run and for how long: features, selectors, restarts, time shares, training."""
