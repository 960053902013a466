"""An exact Klondike solver. It is privileged: it sees every card."""
