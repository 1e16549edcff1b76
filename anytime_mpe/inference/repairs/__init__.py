"""Troubleshooting: what a history of findings and repairs means, and what to do after it."""
