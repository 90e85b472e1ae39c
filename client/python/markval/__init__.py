"""Evaluate and solve Markov decision processes, with a statement of how far to trust the answer.

with markval.connect() as client:
    best = client.load_model("model.csv").solve(gamma=0.95)
    print(best.values, best.policy, best.error_bound)
"""

from markval.answer import Answer, Progress
from markval.client import Client, connect
from markval.errors import InputError, MarkvalError, NotConvergedWarning, NotFoundError
from markval.model import Model, ModelInfo
from markval.policy import Policy
from markval.session import Session, SessionInfo

__all__ = [
    "Answer",
    "Client",
    "InputError",
    "MarkvalError",
    "Model",
    "ModelInfo",
    "NotConvergedWarning",
    "NotFoundError",
    "Policy",
    "Progress",
    "Session",
    "SessionInfo",
    "connect",
]
