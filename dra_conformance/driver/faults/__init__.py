"""What can be done to the driver, and how it is put back."""
