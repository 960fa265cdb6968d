"""Measurements of speed and memory. No test is timed."""
