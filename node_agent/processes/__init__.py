"""The processes that the agent starts and ends."""
