"""Builds the bundled systems. docs/model-card.md has the commands."""
