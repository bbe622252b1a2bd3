"""Error rates on public corpora. Run the commands from bench/, as `python -m accuracy.benchmark`."""
