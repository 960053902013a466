"""Language models: puzzles and their reward, games in text, transcripts and the Inspect tasks."""

from speedgaps_agents.language.puzzles import make_puzzles, reward

__all__ = ["make_puzzles", "reward"]
