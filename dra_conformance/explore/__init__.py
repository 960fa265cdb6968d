"""Random sequences of upsets: making them, playing them, and shortening one that fails."""
