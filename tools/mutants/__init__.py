"""Proof that each conformance check can fail: a defect in the fake driver that it must catch."""
