"""Find where, between a harmless number and a harmful one, the harm begins."""

import math
from collections.abc import Callable

_MAX_HALVINGS = 8


def find_boundary(safe: float, harmful: float, is_whole: bool, harms: Callable[[float], bool]) -> tuple[float, float]:
    """The closest harmless and harmful values found.

    Limits in code are mostly round numbers, so those are searched first, and then their neighbours.
    """
    magnitude = math.floor(math.log10(abs(safe) or 1))
    step = math.copysign(1 if is_whole else 10.0 ** min(-3, magnitude - 3), harmful - safe)

    def narrow(value: float) -> bool:
        nonlocal safe, harmful
        value = round(value) if is_whole else float(f"{value:.12g}")
        if not min(safe, harmful) < value < max(safe, harmful):
            return False
        safe, harmful = (safe, value) if harms(value) else (value, harmful)
        return True

    def is_tight() -> bool:
        return abs(harmful - safe) <= abs(step) * 1.001

    narrow(0)
    if safe == 0 or harmful == 0 or is_whole:
        narrow(harmful - step if harmful == 0 else safe + step)
    for digits in (range(10, 100, 10), range(10, 100)):
        powers = range(-1 if is_whole else magnitude - 3, 18)
        ladder = sorted(round(sign * d * 10.0**p, 12) for sign in (-1, 1) for p in powers for d in digits)
        ladder = [value for value in ladder if not is_whole or value.is_integer()]
        while not is_tight() and (rungs := [v for v in ladder if min(safe, harmful) < v < max(safe, harmful)]):
            if not narrow(rungs[len(rungs) // 2]):
                break
        narrow(safe + step)
        if not is_tight():
            narrow(harmful - step)
    for _ in range(_MAX_HALVINGS):
        if is_tight() or not narrow((safe + harmful) / 2):
            break
    return safe, harmful
