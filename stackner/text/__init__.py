"""Strings: tokens, layout, spelling and drawing."""
