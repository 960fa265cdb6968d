"""Looks for faults that no check names. Generators give cases, one player plays them, and the oracles judge."""
