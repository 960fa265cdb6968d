"""Pure rules over cluster objects."""
