"""Comparing distances over a range of k, which grows while its largest value is the best."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fastnn._learn.auto.options import Options
from fastnn._learn.auto.selection import Judge, Lists, Setting, Trial

_KS = (1, 2, 3, 4, 5, 7, 9, 12, 16, 22, 32, 45, 64, 90, 128, 180, 256, 360, 512, 720, 1024, 1440)
_FIRST_MAX_K = 45
_K_EXTENSION = 4
_FIRST_MAX_K_OF_LARGE = 128
_MIN_GAIN_OF_LARGE = 0.02
"""On a large noisy table the loss falls ever more slowly as k grows, while searches take longer.
So its range is extended only if the last doubling of k cut the loss by this share."""


def allowed_ks(options: Options, available: int, rows: int) -> list[int]:
    """`available` is how many of the `rows` each held-out row can have as neighbours."""
    ks = [k for k in options.ks or _KS if k <= available]
    if not ks:
        assert options.ks is not None
        raise ValueError(
            f"n_neighbors={options.ks[0]} is more than the {available} training rows that a "
            f"held-out row can have as neighbours (n_samples={rows}); use fewer, or None"
        )
    if options.ks is None and ks[-1] < available < _KS[-1]:
        ks.append(available)
    return ks


@dataclass(eq=False)
class Contender:
    """A space with a metric, and its trials so far, in order of k."""

    metric: str
    is_learnt: bool
    search: Callable[[int], Lists]
    """Gives lists that are long enough for this k."""
    trials: list[Trial] = field(default_factory=list)
    lists: Lists = field(init=False)

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.merit)

    @property
    def max_k(self) -> int:
        return self.trials[-1].setting.n_neighbors if self.trials else 0

    def extend(self, ks: list[int], max_k: int, kernels: tuple[str, ...], judge: Judge) -> None:
        new = [k for k in ks if self.max_k < k <= max_k]
        self.lists = self.search(new[-1])
        self.trials += [
            judge.trial(self.lists, Setting(k, self.metric, kernel, self.is_learnt))
            for k in new
            for kernel in kernels
        ]


def compare(
    contenders: list[Contender],
    ks: list[int],
    options: Options,
    judge: Judge,
    is_large: bool,
    advance: Callable[[int], object],
) -> Contender:
    """Run the trials, and return the winner. Of equals, the first wins."""
    for each in contenders:
        # The first usually wins, and a second search of a large table is costly.
        max_k = _FIRST_MAX_K_OF_LARGE if is_large and each is contenders[0] else _FIRST_MAX_K
        each.extend(ks, ks[-1] if options.ks else max_k, options.kernels, judge)
        advance(1)
    while True:
        leader = _leader(contenders, judge, prefers_learnt=options.scoring is None)
        if leader.max_k == ks[-1] or not _calls_for_larger_k(leader, is_large):
            return leader
        leader.extend(ks, _K_EXTENSION * leader.max_k, options.kernels, judge)


def _leader(contenders: list[Contender], judge: Judge, prefers_learnt: bool) -> Contender:
    """A learnt space is tested with weights from only two thirds of the rows, which understates it.

    So with `prefers_learnt`, the plain space has to win clearly.
    """
    ranked = sorted(contenders, key=lambda each: each.best.merit, reverse=True)
    leader, rival = ranked[0], next((each for each in ranked if each.is_learnt), ranked[0])
    if rival is leader or not prefers_learnt:
        return leader
    is_clear = judge.is_clearly_better(*((e.lists, e.best.setting) for e in (leader, rival)))
    return leader if is_clear else rival


def _calls_for_larger_k(leader: Contender, is_large: bool) -> bool:
    k = leader.best.setting.n_neighbors
    if k < leader.max_k:
        return False
    if not is_large or k < _FIRST_MAX_K_OF_LARGE:
        return True
    at_half = min(trial.loss for trial in leader.trials if trial.setting.n_neighbors <= k // 2)
    return leader.best.loss < (1 - _MIN_GAIN_OF_LARGE) * at_half
