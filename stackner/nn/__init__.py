"""Layers that take and give flat rows, `[tokens, width]`, beside the sentences' lengths."""
