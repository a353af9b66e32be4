"""From a name that the user gives to a model with an identity."""
