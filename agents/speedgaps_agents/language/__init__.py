"""Training language models: single decisions, and an exact reward for a reply to one."""

from speedgaps_agents.language.puzzles import make_puzzles, reward

__all__ = ["make_puzzles", "reward"]
