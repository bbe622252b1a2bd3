"""What systems and voiceprints consist of, and their files."""
