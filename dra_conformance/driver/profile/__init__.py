"""A profile: what a vendor tells the suite about a driver."""
