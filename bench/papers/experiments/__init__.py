"""What the papers' experiments share: speakers, recordings, trials, intervals and the report."""
