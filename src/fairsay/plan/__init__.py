"""From options to corpora and checkers."""
