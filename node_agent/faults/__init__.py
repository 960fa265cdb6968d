"""What the agent breaks on purpose, and the undo log that repairs it."""
