"""Results as pages, terminal text and rows."""
