"""Rules over cluster objects, and the tools that apply them to a live cluster."""
