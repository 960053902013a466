"""Expectimax over the unseen cards, on values learnt by self-play. docs/klondike.md has more."""
