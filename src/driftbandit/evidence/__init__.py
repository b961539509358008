"""Evidence by period of decision time, and all that is read from it."""
