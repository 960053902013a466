"""What the networks read of a Gaps board."""
