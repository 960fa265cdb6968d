"""What the fake driver writes to the API server."""
