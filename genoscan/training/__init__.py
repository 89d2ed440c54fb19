"""Labelled tables, recipes, cross-validation and reports."""
