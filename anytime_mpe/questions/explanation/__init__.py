"""The most probable explanation, of all variables or of some."""
