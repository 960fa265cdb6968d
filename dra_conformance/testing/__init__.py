"""Scaffolding for testing the harness itself. No run depends on it."""
