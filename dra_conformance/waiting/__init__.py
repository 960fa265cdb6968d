"""Waits and holds, their deadlines, and the journal from which a timeline is drawn."""
