"""Looks for faults that no check names: sweeps over a driver's steps, orders of events, a soak, and chaos."""
