"""Proof that the suite gives real drivers the right verdict."""
