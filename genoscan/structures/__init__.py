"""Finders and scorers for Z-DNA, H-DNA and G-quadruplexes."""
