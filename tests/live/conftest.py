import pytest

from driftbandit.live.learning.learner import LiveLearner


@pytest.fixture
def taught(monkeypatch):
    """The arm, reward, probability and inputs of all that any learner is taught."""
    outcomes, learn, teach = [], LiveLearner.learn, LiveLearner.teach

    def learning(learner, arm, reward, probability, number, inputs):
        outcomes.append((arm, reward, probability, inputs))
        learn(learner, arm, reward, probability, number, inputs)

    def teaching(learner, rows):
        outcomes.extend((int(arm), reward, share, None) for arm, share, reward, *_ in rows.tolist())
        teach(learner, rows)

    monkeypatch.setattr(LiveLearner, "learn", learning)
    monkeypatch.setattr(LiveLearner, "teach", teaching)
    return outcomes


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def place(request):
    """Keywords that put a bandit there."""
    if request.param == "memory":
        return {}
    backend = request.getfixturevalue(request.param)
    return {"store": backend if request.param == "sqlite" else backend.new_store()}
