"""Proof that the suite raises no false alarm: sound drivers of awkward shapes."""
