"""Choosing what to label next, which needs no torch, and checking labels, which trains models."""
