"""Scoring agents on a fixed suite of deals, and comparing the results.

`evaluating` loads the `entrants`, and makes a `contest` for each id. There each one `play`s, which
gives a game log, and a `judge` reads that log for `regret` or `hindsight`. The log of a training
gives the `learning` score. All that becomes `results`, which `tables` prints and `storage` saves.
`comparing` joins results into `sweeps`, the runs of each method, and those into a `comparison`.
"""

from speedgaps_agents.evaluation.comparing import compare
from speedgaps_agents.evaluation.comparison import Comparison
from speedgaps_agents.evaluation.evaluating import evaluate
from speedgaps_agents.evaluation.evaluations import Evaluation, Evaluations
from speedgaps_agents.evaluation.results import AgentResult

__all__ = ["AgentResult", "Comparison", "Evaluation", "Evaluations", "compare", "evaluate"]
