from hazardlang.bind.bound import BoundModel
from hazardlang.bind.observations import Observations
from hazardlang.estimate.problem import Problem


def pose(bound: BoundModel, observations: Observations) -> Problem:
    return Problem(bound, observations)
