"""Scores for separate sequences and sites."""
