"""The agent that runs on each node, and does there what the harness asks.

This package imports nothing from the harness, because it also ships in an image without it.
"""
