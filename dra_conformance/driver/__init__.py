"""Launching and controlling drivers on nodes."""
