"""Decision forests: their representation, conversion and evaluation."""
