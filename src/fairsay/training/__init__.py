"""From labelled items to a checker's file."""
