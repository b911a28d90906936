"""The rival service: FastAPI round LightGBM, which keeps no state and writes nothing."""

import sys

import lightgbm
import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Payment(BaseModel):
    TRANSACTION_ID: int
    TX_DATETIME: str
    CUSTOMER_ID: int
    TERMINAL_ID: int
    TX_AMOUNT: float


app, booster = FastAPI(), lightgbm.Booster(model_file=sys.argv[1])


@app.post("/predict")
async def predict(payment: Payment):
    row = np.array([[payment.CUSTOMER_ID, payment.TERMINAL_ID, payment.TX_AMOUNT]])
    probability = float(booster.predict(row, num_threads=1)[0])
    return {
        "TRANSACTION_ID": payment.TRANSACTION_ID,
        "prediction": int(probability > 0.5),
        "probability": probability,
    }


uvicorn.run(app, port=int(sys.argv[2]), log_level="warning", access_log=False)
