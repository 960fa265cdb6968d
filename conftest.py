"""Marks the root for pytest. Options and fixtures come from the installed plugin, `dra_conformance.plugin`."""
