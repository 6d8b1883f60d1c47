"""Putting a field to the judge, and turning its answer into a score."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints, Reals, Record
from stream_outliers.detectors.auto import judge, pair
from stream_outliers.detectors.auto.question import QUESTION, Others, ask
from stream_outliers.detectors.auto.views import together
from stream_outliers.jit import inner, pasted

ODDS_TO_DOUBLE = 1.5  # the log odds by which a score doubles
HIGHEST_SCORE = 100.0
CALM = 0.05  # the score while no view is notable


class Court(NamedTuple):
    """The judge, and room for its work. Questions wrap round, so teaching can keep them all."""

    nets: Reals
    workings: Reals
    questions: Reals
    asked_about: Ints  # the row and field of each question
    asked: Ints  # how many
    as_pair: Reals  # room for a question that is not taught


def new_court(nets: np.ndarray, room: int = 1) -> Court:
    questions, about = np.empty(room, QUESTION), np.empty((room, 2), np.int64)
    workings, asked = np.zeros(1, judge.WORKINGS), np.zeros(1, np.int64)
    return Court(nets, workings, questions, about, asked, np.empty(1, QUESTION))


@inner
def _answer(field: Record, value: float, others: Others, question: Record, court: Court) -> float:
    ask(field, value, others, question)
    odds = judge.mean_log_odds(court.nets, question, court.workings[0])
    return max(exp(odds * log(2) / ODDS_TO_DOUBLE), CALM)


@pasted
def score_of(
    field: Record, value: float, others: Others, about: tuple[int, int], learn: bool, court: Court
) -> float:
    """`about` is the row and the field."""
    own = 0.0
    if others.width > pair.WIDTH:
        few = Others(pair.WIDTH, others.excess, others.often, others.badly, others.record)
        own = min(_answer(field, value, few, court.as_pair[0], court), HIGHEST_SCORE)
        if own == CALM and not together.is_notable(field.references):  # more would only lower it
            return CALM
        own = pair.against_record(field, own, others.record, learn)
    place = court.asked[0] % len(court.questions)
    court.asked_about[place, 0], court.asked_about[place, 1] = about
    court.asked[0] += 1
    return max(own, _answer(field, value, others, court.questions[place], court))
