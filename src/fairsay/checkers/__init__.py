"""Checkers, and `judge`, which takes items through them."""
