"""Makes up a log of subscribers, a row for each month, and writes it to standard output."""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from numpy.typing import NDArray

Policy = Callable[[pd.DataFrame], NDArray[np.str_]]


def simulate(policy: Policy, customers: int, months: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    now = pd.DataFrame(
        {
            "customer": np.arange(customers),
            "plan": rng.choice(["basic", "family", "student"], customers),
            "hours": rng.gamma(4, 5, customers).round(1),
            "age": np.where(rng.random(customers) < 0.2, np.nan, rng.integers(18, 80, customers)),
            "autopay": rng.random(customers) < 0.4,
        }
    )
    rows = []
    for month in range(months):
        offer = policy(now)
        cheap, mailed = offer == "discount", offer == "email"
        risk = (0.02 + 0.35 * np.exp(-now.hours / 6) * np.where(cheap, 0.3, 1)) / (1 + now.autopay)
        left = (rng.random(len(now)) < risk) & (month < months - 1)
        margin = now.plan.map({"basic": 10, "family": 16, "student": 6}) - 3 * cheap - 1 * mailed
        rows.append(now.assign(month=month, offer=offer, margin=margin, left=left))
        hours = 0.85 * now.hours + 1 + 3 * mailed * (now.hours < 15) + rng.normal(0, 2, len(now))
        now = now.assign(hours=hours.clip(0).round(1))[~left]
    return pd.concat(rows).sort_values(["customer", "month"])


def as_was(seed: int) -> Policy:
    """Offers were made at random, but never a discount to a student."""
    rng = np.random.default_rng(seed)

    def offers(now: pd.DataFrame) -> NDArray[np.str_]:
        drawn = rng.choice(["none", "email", "discount"], len(now), p=[0.5, 0.3, 0.2])
        return np.where((drawn == "discount") & (now.plan == "student"), "none", drawn)

    return offers


if __name__ == "__main__":
    simulate(as_was(1), customers=5000, months=24, seed=0).to_csv(sys.stdout, index=False)
