"""Seeded random instances: Ide and Cozman's networks, and structured families."""
