"""The tuned CPU path: compiled kernels and low-precision matrix products."""
