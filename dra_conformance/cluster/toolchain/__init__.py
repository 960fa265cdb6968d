"""The real binaries: pinned, verified, and fetched once into the user's cache."""
