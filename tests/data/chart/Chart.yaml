# The fake driver with all that vendors' charts have: hooks, CRDs, lookups, a webhook and a Service.
apiVersion: v2
name: whole
version: 0.1.0
