"""Write made-up payments as a firm might export them, for the examples in docs/."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

N = 22_000
random = np.random.default_rng(1)
fraud = random.random(N) < np.interp(np.arange(N), [8_000, 12_000], [0.08, 0.03])
paid_at = [datetime(2026, 1, 1) + timedelta(minutes=20 * i) for i in range(N)]
days_to_label = np.where(fraud, random.integers(2, 14, N), 14).tolist()
abroad = random.random(N) < np.where(fraud, 0.5, 0.1)
account_days = random.exponential(np.where(fraud, 90, 600)).round()

payments = pl.DataFrame(
    {
        "payment": [f"P{i:06}" for i in range(N)],
        "paid_at": paid_at,
        "amount": random.lognormal(3 + fraud).round(2),
        "country": np.where(abroad, random.choice(["NA", "BR", "US"], N), "DE"),
        "account_days": pl.Series(account_days).scatter(np.arange(0, N, 9), None),
        "settled_at": [t + timedelta(days) for t, days in zip(paid_at, days_to_label, strict=True)],
        "outcome": np.where(fraud, "fraud", "ok"),
    }
)
payments[:20_000].write_csv("history.csv")
payments[20_000:].drop("settled_at", "outcome").write_csv("today.csv")
payments[20_000:]["payment", "outcome"].write_csv("labels.csv")
