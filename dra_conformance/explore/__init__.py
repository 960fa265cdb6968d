"""Random sequences of disruptions: making them, playing them, and shortening one that fails."""
