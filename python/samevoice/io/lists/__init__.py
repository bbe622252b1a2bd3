"""Trials, scores and other tables of text."""
