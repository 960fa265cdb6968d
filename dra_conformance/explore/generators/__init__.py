"""Each gives cases as plain steps, from what a clean run showed or from a seed. None touches a cluster."""
