"""The entailment stage, and other sequence classifiers."""
