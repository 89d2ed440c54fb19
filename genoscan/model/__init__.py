"""Model files, and the fast ways to evaluate them."""
