"""From options to corpora and checkers, and estimates of their cost."""
