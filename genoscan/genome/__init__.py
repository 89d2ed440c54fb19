"""Reference sequence as base codes."""
