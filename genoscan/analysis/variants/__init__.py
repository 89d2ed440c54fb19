"""The effect of each variant on scores and sites."""
