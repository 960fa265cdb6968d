"""What every check asks of the driver: containers get their devices, and nothing is left behind."""
