"""A container engine for a Linux machine where none runs."""
