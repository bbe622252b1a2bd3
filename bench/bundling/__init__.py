"""What build_bundled.py needs besides the library."""
