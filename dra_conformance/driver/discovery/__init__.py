"""Learns from a few clean runs what the driver serves and how it delivers."""
