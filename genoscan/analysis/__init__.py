"""Computations on the scores and sites at intervals."""
