"""Targets produce what the agent did with a case. The first that takes a case gets it."""

from activities.seams import Target
from activities.targets.model_call import ModelCall
from activities.targets.whole_run import WholeRun

TARGETS: list[type[Target]] = [ModelCall, WholeRun]
