"""A made-up churn table whose true odds are known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def customers(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"C{seed}-{row:05}" for row in range(rows)],
            "tenure": random.integers(1, 73, rows),
            "contract": random.choice(["monthly", "yearly", "two years"], rows, p=[0.5, 0.3, 0.2]),
            "charges": random.uniform(20, 120, rows).round(2),
            "idle": random.normal(size=rows).round(3),
        }
    )
    odds = -0.05 * table.tenure + 2.0 * (table.contract == "monthly") + 0.01 * table.charges - 1.2
    return table.assign(churn=np.where(random.random(rows) < expit(odds), "yes", "no"))
