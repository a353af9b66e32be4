"""The entailment stage."""
