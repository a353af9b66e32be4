"""The stages, with what plans and runs them above and what they share below. docs/development.md has the layers."""
