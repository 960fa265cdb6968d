"""What the fake driver keeps on the node for the claims that it has prepared."""
