"""Tests whether arms' means move over time, and fits the steps that the data supports."""
