"""Feature descriptions and the k-mer counters behind them."""
