"""Tests, intervals and agreement for ordinal scores and forced choices."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

_MAX_EXACT_CASES = 13


def signed_rank_p(differences: Sequence[float]) -> float | None:
    """Wilcoxon's two-sided test (Biometrics Bulletin 1(6), 1945). Up to 13 differences it is exact, with ties too."""
    nonzero = [value for value in np.round(differences, 9) if value]  # means of scores that are equal must tie
    if len(nonzero) < 2:
        return 1.0 if len(differences) else None
    exact = stats.PermutationMethod(n_resamples=2**_MAX_EXACT_CASES)
    return float(stats.wilcoxon(nonzero, method=exact if len(nonzero) <= _MAX_EXACT_CASES else "auto").pvalue)


def preference_interval(shares: Sequence[float]) -> tuple[float, float]:
    """Clopper and Pearson's 95 % interval (Biometrika 26, 1934) for the mean of each case's share of preferences.

    A case counts once, however many read it: readings of one case are not independent.
    """
    won, lost = sum(shares), len(shares) - sum(shares)
    low = stats.beta.ppf(0.025, won, lost + 1) if won else 0.0
    high = stats.beta.ppf(0.975, won + 1, lost) if lost else 1.0
    return float(low), float(high)


def sign_test_p(shares: Sequence[float]) -> float:
    """Two-sided, on which arm most readers preferred in each case. Even splits are left out."""
    decided = [share > 0.5 for share in shares if share != 0.5]
    return float(stats.binomtest(sum(decided), len(decided)).pvalue) if decided else 1.0


def weighted_kappa(pairs: Sequence[tuple[int, int]], max_answer: int) -> float | None:
    """Cohen's kappa with quadratic weights (Psychological Bulletin 70, 1968). None for one pair, or equal answers."""
    from sklearn.metrics import cohen_kappa_score

    if len(pairs) < 2 or len(np.unique(pairs)) < 2:
        return None
    first, second = np.transpose(pairs)
    return float(cohen_kappa_score(first, second, labels=np.arange(1, max_answer + 1), weights="quadratic"))
