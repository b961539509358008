"""Reads the stores and saved files of formats 1 and 2. Nothing else knows of them."""
