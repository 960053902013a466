"""Klondike's `greedy`."""
