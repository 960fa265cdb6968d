"""A cluster that somebody else runs, named by a kubeconfig.

A run adds an agent's pod on each chosen node, and labels all that it makes. Its janitor, a process beside it,
renews a Lease while the run lives and removes the labelled objects when it ends. `clean` does the same for a run
whose janitor was lost too.
"""
