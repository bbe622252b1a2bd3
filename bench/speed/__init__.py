"""Speed: kernels against other packages, and whole jobs."""
