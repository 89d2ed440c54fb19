"""Enrichment, profiles and promoter elements of a set of regions."""
