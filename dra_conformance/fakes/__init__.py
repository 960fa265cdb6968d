"""Starts and controls fake drivers on nodes."""
