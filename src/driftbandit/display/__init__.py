"""Numbers, names, charts and LaTeX as a reader wants them. It knows nothing of any result."""
