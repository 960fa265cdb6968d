"""One model of a run's results, and the forms that it is written in."""
