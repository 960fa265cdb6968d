"""What a check declares about itself, and the checks that ship."""
