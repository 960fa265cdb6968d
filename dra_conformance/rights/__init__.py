"""Whether the driver's service accounts and their tokens can do more than the driver needs."""
