"""The allocation suite: generated worlds, the real scheduler, and a reference that judges what it does."""
