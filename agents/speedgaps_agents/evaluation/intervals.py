"""95% confidence intervals. `benchmarks/coverage.py` measures how often each holds."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_env._jit import Floats

Z = NormalDist().inv_cdf(0.975)
Interval = tuple[float, float]
Estimate = tuple[float, Interval]
"""A value and its interval."""
Games = NDArray[np.void]
"""An array of `records.GAME`."""


# One agent


def effective_size(deals: NDArray[np.int64]) -> float:
    """How many independent games a list of deals is worth, by Kish. A repeat adds no evidence."""
    _, repeats = np.unique(deals, return_counts=True)
    return len(deals) ** 2 / int((repeats**2).sum())


def wilson(wins: float, games: float) -> Interval:
    """Wilson's interval for a share of independent games."""
    if games == 0:
        return 0.0, 1.0
    centre = (wins + Z**2 / 2) / (games + Z**2)
    half = Z * math.sqrt(wins * (games - wins) / games + Z**2 / 4) / (games + Z**2)
    low = 0.0 if wins == 0 else centre - half
    high = 1.0 if wins == games else centre + half
    return low, high


def win_rate(games: Games) -> Interval:
    """Wilson's interval for games that may repeat a deal."""
    size = effective_size(games["deal"])
    wins = int(games["won"].sum()) * size / len(games)
    return wilson(min(wins, size), size)


def estimate(games: Games, regrets: Floats, optimum: float, optimum_error: float) -> Interval:
    """For the optimum less the mean regret.

    For a weak agent or few games, the Wilson interval of the win rate can be narrower. We then
    report the Wilson interval, widened if needed to contain the estimate.
    """
    size = effective_size(games["deal"])
    if size < 2:
        return 0.0, 1.0
    regret = float(regrets.mean())
    least_regret, most_regret = _rare_losses(regret, float(regrets.var(ddof=1)), size)
    below = math.hypot(most_regret - regret, Z * optimum_error)
    above = math.hypot(regret - least_regret, Z * optimum_error)

    chance = optimum - regret
    low, high = win_rate(games)
    if below + above <= high - low and chance > 0:
        return _clipped(chance - below, chance + above)
    return _clipped(min(low, chance), max(high, chance))


def _rare_losses(mean: float, variance: float, games: float) -> Interval:
    """For the mean of losses that are mostly 0 and now and then near 1, by Fay and Feuer's method.

    The mean is taken to be gamma distributed. The upper end allows for one more loss of 1 than
    was seen, so a sample with no loss at all still gets a width.
    """
    low = _gamma_quantile(mean, variance / games, 0.025)
    high = _gamma_quantile(mean + 1 / games, variance / games + 1 / games**2, 0.975)
    return low, high


# Two agents, or several runs


def paired(games: Games, others: Games) -> Interval:
    """For the difference of two win rates on the same deals, by Agresti and Min's method.

    It adds half a game to each of the four outcomes, so agents that agree still get a width.
    """
    size = effective_size(games["deal"])
    ahead = size * np.mean(games["won"] & ~others["won"]).item() + 0.5
    behind = size * np.mean(others["won"] & ~games["won"]).item() + 0.5
    padded = size + 2
    centre = (ahead - behind) / padded
    half = Z * math.sqrt(ahead + behind - (ahead - behind) ** 2 / padded) / padded
    return max(centre - half, -1.0), min(centre + half, 1.0)


def over_runs(rates: ArrayLike, games: float, mean_square: float) -> Interval:
    """For a method's win rate, from a few runs that played the same deals.

    Student's interval over the runs holds the randomness of their seeds. Agresti and Coull's over
    the deals holds the randomness that all runs share. The two widths add as independent errors do.

    Args:
        rates: The win rate of each run.
        games: The deals that each played.
        mean_square: The mean over the deals of the squared share of runs that won it.
    """
    runs = np.asarray(rates)
    if len(runs) < 2:
        return 0.0, 1.0
    mean = float(runs.mean())
    by_seeds = student(len(runs) - 1) * float(runs.std(ddof=1)) / math.sqrt(len(runs))

    padded = games + Z**2
    centre = (games * mean + Z**2 / 2) / padded
    square = (games * mean_square + Z**2 / 2) / padded
    by_deals = Z * math.sqrt((square - centre**2) / padded)
    below = math.hypot(by_seeds, by_deals + mean - centre)
    above = math.hypot(by_seeds, by_deals - mean + centre)
    return _clipped(mean - below, mean + above)


# Sums over methods and ids


class Term(NamedTuple):
    """The runs of one method on one id, as a term of a weighted sum of means."""

    weight: float
    run_means: Floats
    """`(runs,)`."""
    runs_key: Hashable
    """Terms of one key have the same runs, in the same order. All other runs are independent."""
    deals: NDArray[np.int64] | None = None
    by_deal: Floats | None = None
    """`(runs, deals)`: each game's outcome, from 0 to 1. None where no deals are shared or kept."""


def margin(terms: Sequence[Term], other_error: float = 0.0) -> float:
    """Half the width of the interval of a weighted sum, with new seeds and on new deals.

    A difference of two methods is such a sum, and so is a mean over ids. Runs and deals are crossed
    random effects. The runs give a Welch interval, and the deals one that is clustered on the
    deal's number, so what the terms share cancels or adds up as it truly does. A term of a single
    run stands for that agent alone.

    Args:
        other_error: A standard error that is independent of the runs and of the deals.
    """
    groups = defaultdict(list)
    for term in terms:
        groups[term.runs_key].append(term)
    same_runs = list(groups.values())
    return math.hypot(_margin_of_runs(same_runs), _margin_of_deals(same_runs), Z * other_error)


def _margin_of_runs(groups: list[list[Term]]) -> float:
    totals = [np.sum([term.weight * term.run_means for term in group], axis=0) for group in groups]
    totals = [runs for runs in totals if len(runs) > 1]
    variances = np.array([runs.var(ddof=1) / len(runs) for runs in totals])
    if not variances.any():
        return 0.0
    shares = variances / variances.sum()
    degrees = 1 / np.sum(shares**2 / [len(runs) - 1 for runs in totals])
    return student(degrees) * math.sqrt(variances.sum())


def _margin_of_deals(groups: list[list[Term]]) -> float:
    listed = [term.deals for group in groups for term in group if term.deals is not None]
    if not listed:
        return 0.0
    deals = np.unique(np.concatenate(listed))
    if len(deals) < 2:
        return math.inf

    influence = np.zeros(len(deals))  # What each deal adds to the sum's error.
    counted_in_runs = 0.0
    for group in groups:
        by_run = np.sum([_influences(term, deals) for term in group], axis=0)
        influence += by_run.mean(axis=0)
        if len(by_run) > 1:  # Where runs differ on a deal, that also spreads the runs' means.
            counted_in_runs += by_run.var(axis=0, ddof=1).sum() / len(by_run)
    variance = max(np.sum(influence**2) - counted_in_runs, 0) * len(deals) / (len(deals) - 1)

    # As in Wilson's interval, a few games that were not seen give a width where all games agree.
    unseen = sum(
        (term.weight / effective_size(term.deals)) ** 2
        for group in groups
        for term in group
        if term.deals is not None
    )
    return student(len(deals) - 1) * math.sqrt(variance + Z**2 / 2 * unseen)


def _influences(term: Term, deals: NDArray[np.int64]) -> Floats:
    """`(runs, deals)`: how far each of `deals` moves the weighted mean of each run."""
    if term.deals is None or term.by_deal is None:
        return np.zeros((len(term.run_means), len(deals)))
    places = np.searchsorted(deals, term.deals)
    deviations = term.by_deal - term.by_deal.mean(axis=1, keepdims=True)
    sums = [np.bincount(places, run, len(deals)) for run in deviations]
    return np.array(sums, np.float64) * (term.weight / len(term.deals))


def student(degrees: float) -> float:
    """The 97.5% quantile of Student's t."""
    from scipy import special  # It takes a while to import, and training needs none of it.

    return float(special.stdtrit(degrees, 0.975))


def _gamma_quantile(mean: float, variance: float, probability: float) -> float:
    from scipy import special

    if mean <= 0 or variance <= 0:
        return mean
    scale = variance / mean
    return float(special.gammaincinv(mean / scale, probability)) * scale


def _clipped(low: float, high: float) -> Interval:
    return min(max(low, 0.0), 1.0), min(max(high, 0.0), 1.0)
