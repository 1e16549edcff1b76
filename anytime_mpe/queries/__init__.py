"""A running query, whatever it asks."""
