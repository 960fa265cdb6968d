"""The fake driver's controller, a process of its own."""
