"""A driver's devices as they are read from slices, claims, CDI specs and containers."""
