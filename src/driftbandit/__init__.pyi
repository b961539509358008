# The public names. `__init__.py` reads this list, and imports each when it is first used.

import typing

from .client.asynchronous import AsyncClient as AsyncClient
from .client.client import Client as Client
from .errors import Conflict as Conflict
from .errors import ExpiredDecision as ExpiredDecision
from .errors import InputError as InputError
from .errors import NoSuchBandit as NoSuchBandit
from .errors import StoreError as StoreError
from .errors import UnknownDecision as UnknownDecision
from .experiments.attack import attack as attack
from .experiments.planning import days_needed as days_needed
from .experiments.sweep.run import sweep as sweep
from .live.bandit import Bandit as Bandit
from .logs.diagnosis import diagnose as diagnose
from .logs.replay import replay as replay
from .policies.restless.indices import beta_gittins_index as beta_gittins_index
from .policies.restless.indices import channel_whittle_index as channel_whittle_index
from .policies.restless.indices import gittins_indices as gittins_indices
from .policies.restless.indices import is_indexable as is_indexable
from .policies.restless.indices import whittle_indices as whittle_indices
from .protocol.results import Decision as Decision
from .protocol.results import Ranking as Ranking
from .report.figures import plot as plot
from .report.writing import write_report as write_report
from .scenarios.builtin import scenario as scenario
from .scenarios.contextual.labelled import read_labelled as read_labelled
from .scenarios.functions import from_function as from_function
from .scenarios.rested import rested as rested
from .scenarios.scenario import Scenario as Scenario
from .scenarios.scenario import World as World
from .scenarios.table import read_scenario as read_scenario
from .scenarios.table import write_scenario as write_scenario
from .scenarios.trace import from_trace as from_trace
from .simulation.simulate import simulate as simulate

__version__: str

def __getattr__(name: str) -> typing.Any: ...  # the policies' classes
