"""The manifests that a vendor ships as demos: reading them, confining them to the run, and judging them."""
