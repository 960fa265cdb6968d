"""The ways to start, restart and remove the driver under test."""
