"""Follows a dynamic network through a stream of findings, at a fixed cost for each step."""
