"""From one recording to an answer."""
