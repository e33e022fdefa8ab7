"""Cross-validation and search on the engine's sweep."""
