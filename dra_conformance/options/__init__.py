"""The options of a run, declared once for the command line, plain pytest, the workers and the reference."""
