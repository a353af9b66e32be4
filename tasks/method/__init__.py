"""The vocabulary, strategies, prompt packs and the reading of replies. No stage is imported here."""
