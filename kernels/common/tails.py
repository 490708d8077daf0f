"""Logarithms of p-values and of Bonferroni multipliers. On big tables p itself underflows."""

from ..layout import Array
from .maths import exp, log, log_gamma
from .primitives import outlined, product

TINY = 1e-300
CONVERGED = 4e-16
MAX_TERMS = 200_000


def log_complement(log_p: float) -> float:
    return log(max(1.0 - exp(log_p), TINY))


def lentz_step(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Add the term a / (b + ...) to a continued fraction, whose value then gains a factor c * d."""
    c, d = b + a / c, b + product(a, d)
    return (c if abs(c) > TINY else TINY), 1.0 / (d if abs(d) > TINY else TINY)


@outlined
def log_chi2_tail(statistic: float, freedom: float) -> float:
    """The incomplete gamma function: DLMF 8.7.1 below the mode, Legendre's fraction above."""
    a = 0.5 * freedom
    x = 0.5 * statistic
    if x < TINY:
        return 0.0
    front = product(a, log(x)) - x - log_gamma(a)
    if x < a + 1.0:
        term = series = 1.0 / a
        for k in range(1, MAX_TERMS):
            term = product(term, x / (a + k))
            series += term
            if term < series * CONVERGED:
                break
        return log_complement(front + log(series))
    fraction = c = x + 1.0 - a
    d = 0.0
    for k in range(1, MAX_TERMS):
        c, d = lentz_step(k * (a - k), x + (2 * k + 1) - a, c, d)
        step = product(c, d)
        fraction *= step
        if abs(step - 1.0) < CONVERGED:
            break
    return front - log(fraction)


def log_beta_head(a: float, b: float, x: float, rest: float) -> float:
    """The incomplete beta function up to x = 1 - rest, by the fraction of DLMF 8.17.22."""
    fraction = 1.0
    c = 1.0
    d = 0.0
    for k in range(1, MAX_TERMS):
        m = float(k >> 1)
        top = -(a + m) * (a + b + m) if k & 1 else m * (b - m)
        c, d = lentz_step(top * x / ((a + k - 1.0) * (a + k)), 1.0, c, d)
        step = product(c, d)
        fraction *= step
        if abs(step - 1.0) < CONVERGED:
            break
    log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b)
    return product(a, log(x)) + product(b, log(rest)) - log_beta - log(a * fraction)


@outlined
def log_f_tail(statistic: float, between: float, within: float) -> float:
    ratio = product(statistic, between / within)
    if ratio < TINY:
        return 0.0
    a = 0.5 * within
    b = 0.5 * between
    x = 1.0 / (1.0 + ratio)
    rest = ratio / (1.0 + ratio)
    is_far = x < (a + 1.0) / (a + b + 2.0)
    if not is_far:
        a, b, x, rest = b, a, rest, x
    head = log_beta_head(a, b, x, rest)
    return head if is_far else log_complement(head)


def log_choose(n: int, k: int) -> float:
    if k == 0 or k == n:
        return 0.0
    return log_gamma(n + 1.0) - log_gamma(k + 1.0) - log_gamma(n - k + 1.0)


def log_stirling(n_levels: int, n_groups: int, chance: Array) -> float:
    """The ways to form groups, from the chance that levels thrown at random hit every group."""
    if n_groups == n_levels:
        return 0.0
    for hit in range(n_groups + 1):
        chance[hit] = 0.0
    chance[1] = 1.0
    for _ in range(1, min(n_levels, 50 * n_groups)):  # by then the chance is 1 to the last bit
        for hit in range(n_groups, 0, -1):
            same = product(chance[hit], float(hit))
            new = product(chance[hit - 1], float(n_groups - hit + 1))
            chance[hit] = (same + new) / n_groups
    throws = product(float(n_levels), log(float(n_groups)))
    return throws + log(chance[n_groups]) - log_gamma(n_groups + 1.0)


def log_bonferroni(
    n_levels: int, n_groups: int, is_nominal: bool, floats: bool, exhaustive: bool, scratch: Array
) -> float:
    """Kass (1980); for exhaustive merging Biggs, de Ville and Suen (1991), as IBM prints it."""
    c, r = float(n_levels), float(n_groups)
    if exhaustive:
        return log(0.5 * c * (c - 1.0) * (c + 1.0 if is_nominal else 1.0))
    if is_nominal:
        return log_stirling(n_levels, n_groups, scratch)
    if floats:
        return log_choose(n_levels - 2, n_groups - 2) + log(1.0 + r * (c - r) / (r - 1.0))
    return log_choose(n_levels - 1, n_groups - 1)
