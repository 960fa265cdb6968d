"""The vendor's driver: its profile, its launch, discovery, the two oracles, and what can be done to it."""
