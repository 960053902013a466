"""What the networks read of a Klondike board."""
