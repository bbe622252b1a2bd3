"""The experiments of the two papers. Run them from bench/, as `python -m papers.speaking_rate`."""
