"""The least that a FastAPI service can do."""

from fastapi import FastAPI

app = FastAPI()


@app.post("/empty")
async def nothing():
    return {}
