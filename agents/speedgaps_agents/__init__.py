"""All that plays: baselines, search, the oracle, networks, their training and their evaluation."""

from speedgaps_agents.agent import Agent
from speedgaps_agents.evaluation import Evaluation, compare, evaluate
from speedgaps_agents.evaluation.values import policy_values
from speedgaps_agents.loading import make_agent
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.solver.solver import Solution, Solver
from speedgaps_agents.task import Task
from speedgaps_agents.training.train import TrainingInterrupted, train

__all__ = [
    "Agent",
    "Evaluation",
    "Oracle",
    "Solution",
    "Solver",
    "Task",
    "TrainingInterrupted",
    "compare",
    "evaluate",
    "make_agent",
    "policy_values",
    "train",
]
