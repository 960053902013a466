"""Scoring agents on a fixed suite of deals, and comparing the results.

`evaluating` loads the players and makes a `contest` for each id. There each player `play`s, which
gives a game log, and the judges read that log: `regret`, `hindsight` and `learning`. What they find
becomes `results`, which `tables` prints, `storage` saves and `comparing` joins.
"""

from speedgaps_agents.evaluation.comparing import compare
from speedgaps_agents.evaluation.comparison import Comparison
from speedgaps_agents.evaluation.evaluating import evaluate
from speedgaps_agents.evaluation.evaluations import Evaluation, Evaluations
from speedgaps_agents.evaluation.results import AgentResult

__all__ = ["AgentResult", "Comparison", "Evaluation", "Evaluations", "compare", "evaluate"]
