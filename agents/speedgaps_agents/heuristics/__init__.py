"""Players that follow a rule of thumb: random play, and each game's `greedy`."""
