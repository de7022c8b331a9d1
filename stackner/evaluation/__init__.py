"""Scores of predicted labels against gold ones."""
