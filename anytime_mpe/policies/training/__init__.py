"""Training the selectors, after Guo and Hsu. Queries import none of this."""
