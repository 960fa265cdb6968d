"""The driver under test, as the conformance checks see it."""
