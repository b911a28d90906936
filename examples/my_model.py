import math
from collections import defaultdict


class NearestCentre:
    """Predicts the class whose recent mean is nearest."""

    def __init__(self, rate=0.01):
        self.rate = rate
        self.centres = {}

    def learn_one(self, x, y):
        centre = self.centres.setdefault(y, defaultdict(float, x))
        for name, value in x.items():
            centre[name] += self.rate * (value - centre[name])

    def predict_one(self, x):
        def distance(y):
            return math.hypot(*(value - self.centres[y].get(name, 0) for name, value in x.items()))

        return min(self.centres, key=distance, default=None)
