"""Evaluate and solve Markov decision processes, with a statement of how far to trust the answer.

with markval.connect() as client:
    best = client.load_model("model.csv").solve(gamma=0.95)
    print(best.values, best.policy, best.error_bound)
"""

from markval.answer import (
    Answer,
    Approximation,
    Phase,
    PolicyRules,
    Progress,
    Quantile,
    RunningSolve,
    Sweep,
)
from markval.client import Client, connect, load_policy
from markval.environments import Score, Training
from markval.errors import (
    EstimateWarning,
    ImpossibleObservationError,
    InputError,
    MarkvalError,
    NotConvergedWarning,
    NotFoundError,
    UnavailableError,
)
from markval.features import FeatureModel
from markval.model import BuildProgress, ChainReport, Model, ModelInfo
from markval.policy import Policy
from markval.session import Session
from markval.session_info import Estimate, LearnedRules, Period, SessionInfo
from markval.spaces import Box, actions_of
from markval.table import Table
from markval.vectors import Vectors

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Approximation",
    "Box",
    "BuildProgress",
    "ChainReport",
    "Client",
    "Estimate",
    "EstimateWarning",
    "FeatureModel",
    "ImpossibleObservationError",
    "InputError",
    "LearnedRules",
    "MarkvalError",
    "Model",
    "ModelInfo",
    "NotConvergedWarning",
    "NotFoundError",
    "Period",
    "Phase",
    "Policy",
    "PolicyRules",
    "Progress",
    "Quantile",
    "RunningSolve",
    "Score",
    "Session",
    "SessionInfo",
    "Sweep",
    "Table",
    "Training",
    "UnavailableError",
    "Vectors",
    "actions_of",
    "connect",
    "load_policy",
]
