"""Fits a Weibull regression to ROWS rows, and prints seconds, peak bytes and the bytes of the columns."""

import resource
import sys
import time

import models
import simulated

import hazardlang as hz

frame, model = simulated.weibull(int(sys.argv[1])), hz.compile(models.WEIBULL)
began = time.perf_counter()
model.fit(frame)
seconds = time.perf_counter() - began
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(seconds, peak, frame.memory_usage(index=False).sum())
