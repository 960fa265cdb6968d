"""Clusters and nodes, on every backend."""
