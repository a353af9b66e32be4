"""Prompt packs, strategy definitions and chat templates: text and TOML only."""
