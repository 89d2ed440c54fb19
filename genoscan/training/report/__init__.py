"""The self-contained page that `evaluate` writes."""
