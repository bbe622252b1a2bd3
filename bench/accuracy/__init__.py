"""Error rates of the bundled systems and of the recipes."""
