"""Programs for those who work on the project. They are not in the wheel."""
