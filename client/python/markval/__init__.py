"""Evaluate and solve Markov decision processes, with a statement of how far to trust the answer.

with markval.connect() as client:
    best = client.load_model("model.csv").solve(gamma=0.95)
    print(best.values, best.policy, best.error_bound)
"""

from markval.answer import Answer, Approximation, Progress
from markval.client import Client, connect
from markval.environments import Score, Training
from markval.errors import (
    EstimateWarning,
    InputError,
    MarkvalError,
    NotConvergedWarning,
    NotFoundError,
)
from markval.features import FeatureModel
from markval.model import Model, ModelInfo
from markval.policy import Policy
from markval.session import Session
from markval.session_info import Estimate, Period, SessionInfo
from markval.spaces import Box

__all__ = [
    "Answer",
    "Approximation",
    "Box",
    "Client",
    "Estimate",
    "EstimateWarning",
    "FeatureModel",
    "InputError",
    "MarkvalError",
    "Model",
    "ModelInfo",
    "NotConvergedWarning",
    "NotFoundError",
    "Period",
    "Policy",
    "Progress",
    "Score",
    "Session",
    "SessionInfo",
    "Training",
    "connect",
]
