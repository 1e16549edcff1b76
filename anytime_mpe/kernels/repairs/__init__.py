"""Worlds that fit a history of findings and repairs, and policies on them."""
