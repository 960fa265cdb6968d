"""What a check declares about itself, and the checks that ship."""

from dra_conformance.catalogue import sources as sources
