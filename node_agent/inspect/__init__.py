"""What the agent reads of the node, and asks of a driver's sockets."""
