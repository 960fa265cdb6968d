"""What the node agent and the fake driver share. It ships with them in an image, without the harness."""
