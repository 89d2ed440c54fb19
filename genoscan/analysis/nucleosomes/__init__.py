"""Nucleosome-pattern labels for regions of a genome, from measured coverage."""
