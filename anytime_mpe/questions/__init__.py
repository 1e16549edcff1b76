"""Each question once: its options, how it starts, and how its answer fills a row or a page."""
