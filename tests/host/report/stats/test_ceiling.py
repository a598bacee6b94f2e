"""The verdict on a sweep: its error rate, its power, and what is no evidence."""

import numpy as np
import pytest

from toolhall.host.report.stats.ceiling import judge


def verdict(scores, clean=None, reached=None):
    scores = np.array(scores, dtype=float)
    clean = np.ones(len(scores), bool) if clean is None else np.array(clean)
    reached = np.ones(scores.shape, bool) if reached is None else np.array(reached)
    return judge(range(1000, 1000 * scores.shape[1] + 1, 1000), scores, clean, reached).verdict


def curves(random, tasks, rates, keep):
    """A task keeps its luck from one budget to the next with chance `keep`."""
    luck = random.random((tasks, len(rates)))
    for i in range(1, len(rates)):
        luck[:, i] = np.where(random.random(tasks) < keep, luck[:, i - 1], luck[:, i])
    return luck < rates


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "keep"), [(0.5, 0), (0.15, 0), (0.4, 0.8)])
def test_flat_curves_seldom_get_a_ceiling(rate, keep):
    random = np.random.default_rng(0)
    found = [verdict(curves(random, 50, [rate] * 5, keep)) for _ in range(200)]
    assert found.count("decline") <= 0.06 * len(found)


@pytest.mark.parametrize("keep", [0, 0.8])
def test_a_real_fall_is_found(keep):
    random = np.random.default_rng(0)
    found = [verdict(curves(random, 100, [0.3, 0.5, 0.6, 0.5, 0.3], keep)) for _ in range(20)]
    assert found.count("decline") >= 18


def test_a_fall_made_of_errors_is_undetermined():
    scores = [[1, 1, 0]] * 20 + [[1, 1, 1]] * 80
    assert verdict(scores) == "decline"
    assert verdict(scores, clean=[False] * 20 + [True] * 80) == "undetermined"


def test_a_rise_made_of_errors_is_undetermined():
    scores = [[0, 0, 1]] * 20 + [[1, 1, 1]] * 20
    assert verdict(scores) == "rising"
    assert verdict(scores, clean=[False] * 20 + [True] * 20) == "undetermined"


@pytest.mark.parametrize(("tasks", "expected"), [(3, "undetermined"), (71, "undetermined"), (72, "plateau")])
def test_a_plateau_needs_enough_tasks(tasks, expected):
    assert verdict([[0, 0, 0]] * tasks) == expected


def test_a_rise_that_levels_off_is_a_plateau_and_a_slow_one_is_not():
    assert verdict([[0, 0, 1, 1, 1]] * 50 + [[0] * 5] * 50) == "plateau"
    assert verdict([[0, 0, 1]] * 20 + [[0] * 3] * 980) == "rising"


@pytest.mark.parametrize("reaching", [0, 2])
def test_answers_carried_forward_are_no_plateau(reaching):
    scores = [[1, 1, 1]] * 100 + [[0, 0, 0]] * 100
    reached = [[True] * 3] * reaching + [[True, False, False]] * (200 - reaching)
    assert verdict(scores) == "plateau"
    assert verdict(scores, reached=reached) == "undetermined"


def test_errors_everywhere_are_no_plateau():
    assert verdict([[0, 0]] * 200, clean=[False] * 200) == "undetermined"
