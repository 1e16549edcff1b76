"""What to test or repair next, at the least expected cost."""
