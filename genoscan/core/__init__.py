"""Shared types and policies. It imports no other package of genoscan."""
