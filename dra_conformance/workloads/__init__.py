"""The pods, claims and controllers that a check makes, in a namespace of its own."""
