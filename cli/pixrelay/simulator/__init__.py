"""A stand-in for Pixiv's login server, App API and image host, for the demo and the tests.

It shares no code with the client, so that a mistake in one is not mirrored in the other.
"""

from pixrelay.simulator.faults import Fault, Gate
from pixrelay.simulator.messages import Request
from pixrelay.simulator.simulator import PixivSimulator
from pixrelay.simulator.works import JST, SimulatedWork

__all__ = ["JST", "Fault", "Gate", "PixivSimulator", "Request", "SimulatedWork"]
