"""The two ways to call the driver: on its socket, and through claims and pods."""
