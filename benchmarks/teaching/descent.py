"""Teaching a net by gradient descent: somewhere in a fault it must speak, and nowhere else."""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from numba import njit

from benchmarks.teaching.lessons import Lesson
from stream_outliers.detectors.auto.judge import (
    JOINT,
    MEAN_WEIGHT,
    NET,
    POOLED,
    UNITS,
    WORKINGS,
    log_odds,
)
from stream_outliers.detectors.auto.question import CIRCUMSTANCES, MEASURES, QUESTION
from stream_outliers.detectors.auto.views.table import VIEWS

_BEST = 3  # questions of a bag that a step looks at
_MEASURES = len(MEASURES)
_SPREADS = {"shared": 0.35, "circumstances": 0.04, "joint": 0.1, "out": 0.15}
_RIDGES = {
    "gains": 1,
    "view_biases": 1,
    "circumstances": 1,
    "shared": 0.1,
    "joint": 0.1,
    "out": 0.1,
}

fast = njit(fastmath=True, error_model="numpy", _nrt=False)


class Course(NamedTuple):
    rounds: int = 10  # each finds the bags' highest questions anew
    steps: int = 1800
    bags: int = 128
    rate: float = 0.01
    ridge: float = 5e-4
    blur: float = 0.1  # noise on what the net is told, so that no fine detail can be relied on
    doubt: float = 0.03  # some labels are wrong, so no single one may cost much


@fast
def add_gradient(net, question, workings, slope, gradient, room):
    """Add `slope` times the gradient of the log odds that `workings` led to."""
    to_joint, to_pooled, to_response, to_base = room[0], room[1], room[2], room[3]
    slope = np.float32(slope)
    gradient.prior += slope
    to_base[:] = 0
    for unit in range(JOINT):
        gradient.out[unit] += slope * workings.joint[unit]
        to_joint[unit] = slope * net.out[unit] * (workings.joint[unit] > 0)
        gradient.joint_biases[unit] += to_joint[unit]
    for place in range(POOLED):
        total, pooled = np.float32(0), workings.pooled[place]
        for unit in range(JOINT):
            gradient.joint[place, unit] += pooled * to_joint[unit]
            total += net.joint[place, unit] * to_joint[unit]
        to_pooled[place] = total
    for view in range(VIEWS):
        for unit in range(UNITS):
            response = workings.responses[view, unit]
            flow = to_pooled[unit] if response == workings.pooled[unit] else np.float32(0)
            flow += np.float32(MEAN_WEIGHT) * to_pooled[UNITS + unit]
            to_response[unit] = flow if response > 0 else np.float32(0)
        for unit in range(UNITS):
            gradient.view_biases[view, unit] += to_response[unit]
            to_base[unit] += to_response[unit]
        for measure in range(_MEASURES):
            given, total = question.measures[measure, view], np.float32(0)
            scaled = given * (np.float32(1) + net.gains[measure, view])
            for unit in range(UNITS):
                gradient.shared[measure, unit] += scaled * to_response[unit]
                total += net.shared[measure, unit] * to_response[unit]
            gradient.gains[measure, view] += given * total
    for place in range(CIRCUMSTANCES):
        given = question.circumstances[place]
        for unit in range(UNITS):
            gradient.circumstances[place, unit] += given * to_base[unit]


@fast
def _highest(nets, questions, starts, workings, best, heights):
    for bag in range(len(best)):
        for place in range(_BEST):
            heights[bag, place], best[bag, place] = -1e9, -1
        for index in range(starts[bag], starts[bag + 1]):
            height = log_odds(nets[0], questions[index], workings[0])
            for place in range(_BEST):
                if height > heights[bag, place]:
                    heights[bag, place], height = height, heights[bag, place]
                    best[bag, place], index = index, best[bag, place]


@fast
def _slopes(
    nets, cells, bags, faulty, weights, noise, doubt, trials, trial_cells, workings, gradients, room
):
    for bag in range(len(bags)):
        height, highest = -1e9, 0
        for place in range(_BEST):
            if bags[bag, place] >= 0:
                for cell in range(cells.shape[1]):
                    trial_cells[place, cell] = cells[bags[bag, place], cell] + noise[bag, cell]
                odds = log_odds(nets[0], trials[place], workings[place])
                height, highest = (odds, place) if odds > height else (height, highest)
        sign, least = (1.0, doubt) if faulty[bag] else (-1.0, doubt / 10)
        right = 1 / (1 + exp(min(-sign * height, 50.0)))
        slope = (
            -sign * weights[bag] * (1 - least) * right * (1 - right) / (least + (1 - least) * right)
        )
        if abs(slope) > 1e-3 * weights[bag]:
            add_gradient(nets[0], trials[highest], workings[highest], slope, gradients[0], room)


def _filled_net(values: dict[str, float]) -> np.ndarray:
    net = np.zeros(1, NET)
    for name, value in values.items():
        net[name] = value
    return net.view(np.float32)


class _Bags(NamedTuple):
    cells: np.ndarray  # the questions, as rows of numbers
    best: np.ndarray
    faulty: np.ndarray
    weights: np.ndarray
    chances: np.ndarray


def _hard_bags(net: np.ndarray | None, lessons: list[Lesson]) -> _Bags:
    """Each set weighs the same for its faults. Blocks that are plainly healthy are drawn seldom."""
    parts, offset = [], 0
    for lesson in lessons:
        count = len(lesson.faulty)
        best, heights = np.empty((count, _BEST), np.int64), np.empty((count, _BEST))
        _highest(net, lesson.questions, lesson.starts, np.zeros(1, WORKINGS), best, heights)
        interest = np.where(lesson.faulty, 1, np.exp(np.clip(heights[:, 0] + 2, -4.5, 0)))
        chosen = best >= 0
        cells = lesson.questions.view(np.float32).reshape(len(lesson.questions), -1)[best[chosen]]
        best[chosen], offset = offset + np.arange(len(cells)), offset + len(cells)
        share = lesson.weight / max(lesson.faults, 60) * np.where(lesson.faulty, lesson.urgency, 1)
        parts.append((cells, best, lesson.faulty, 1 / interest, share * interest))
    cells, best, faulty, weights, chances = map(np.concatenate, zip(*parts, strict=True))
    chances /= chances.sum()
    return _Bags(cells, best, faulty, weights / (2 * chances[faulty].sum()), chances)


def _first_guess() -> np.ndarray:
    """Before any teaching, a question is as high as its views are over their lines."""
    net = np.zeros(1, NET)
    net["shared"][0, 1, 0], net["view_biases"][0, :, 0] = 1, 0.5
    net["joint"][0, [0, UNITS], 0], net["out"][0, 0], net["prior"] = 1, 2, -5
    return net


def teach(lessons: list[Lesson], seed: int, course: Course) -> np.ndarray:
    rng = np.random.default_rng(seed)
    cells = (_filled_net(_SPREADS) * rng.normal(size=NET.itemsize // 4)).astype(np.float32)
    net, ridges = cells.view(NET), 2 * course.ridge * _filled_net(_RIDGES)
    net["prior"] = -4
    momentum, power, average = np.zeros((3, len(cells)), np.float32)
    trials, workings = np.zeros(_BEST, QUESTION), np.zeros(_BEST, WORKINGS)
    trial_cells, room = (
        trials.view(np.float32).reshape(_BEST, -1),
        np.zeros((4, POOLED), np.float32),
    )
    noise = rng.normal(0, course.blur, (4096, trial_cells.shape[1])).astype(np.float32)
    total = course.rounds * course.steps
    for step in range(total):
        if step % course.steps == 0:
            bags = _hard_bags(net if step else _first_guess(), lessons)
            draws = rng.choice(len(bags.chances), (course.steps, course.bags), p=bags.chances)
        drawn, gradient = draws[step % course.steps], ridges * cells
        _slopes(
            net, bags.cells, bags.best[drawn], bags.faulty[drawn],
            bags.weights[drawn] / course.bags,
            noise[rng.integers(len(noise) - course.bags) :], course.doubt,
            trials, trial_cells, workings, gradient.view(NET), room,
        )  # fmt: skip
        momentum += 0.1 * (gradient - momentum)
        power += 0.002 * (gradient * gradient - power)
        rate = course.rate * (1.02 - step / total) * sqrt(1 - 0.998 ** (step + 1))
        cells -= rate * momentum / (np.sqrt(power) + 1e-8)
        cells[np.abs(cells) < 1e-12] = 0  # denormal numbers are slow
        average += (cells - average) * min(1, 0.005 + 1 / (step + 1))
    return average.view(NET)
