"""Tracks in a genome browser: the igv.js page and the track hub."""
