"""From files and arrays to samples."""
