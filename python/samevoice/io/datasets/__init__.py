"""Labelled recordings, in the layouts that people keep them in."""
