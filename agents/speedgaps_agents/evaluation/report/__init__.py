"""Results as one HTML page, and as plots for a paper. This needs the `report` extra."""

from speedgaps_agents.evaluation.report.comparisons import (
    comparison_figure,
    ladder_figure,
    learning_scores_figure,
)
from speedgaps_agents.evaluation.report.curves import learning_curves_figure
from speedgaps_agents.evaluation.report.page import write_report
from speedgaps_agents.evaluation.report.plots import regret_figure, save_plots, win_rates_figure
from speedgaps_agents.evaluation.report.style import save_figure

__all__ = [
    "comparison_figure",
    "ladder_figure",
    "learning_curves_figure",
    "learning_scores_figure",
    "regret_figure",
    "save_figure",
    "save_plots",
    "win_rates_figure",
    "write_report",
]
