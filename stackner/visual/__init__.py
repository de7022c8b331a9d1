"""Flair's views, at the paths that it has them."""
