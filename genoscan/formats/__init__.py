"""Readers and writers of every file format except FASTA."""
