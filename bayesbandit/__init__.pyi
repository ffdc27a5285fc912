from . import envs, priors, samplers
from .core.checks import InputError
from .core.protocols import Environment, Offer, Policy, Problem, Rounds
from .policies import FGTS, Greedy, LinTS, LinUCB, Uniform
from .runtime.agent import Agent, Decision
from .runtime.result import Result, load_result
from .runtime.simulation import simulate

__all__ = [
    "FGTS",
    "Agent",
    "Decision",
    "Environment",
    "Greedy",
    "InputError",
    "LinTS",
    "LinUCB",
    "Offer",
    "Policy",
    "Problem",
    "Result",
    "Rounds",
    "Uniform",
    "envs",
    "load_result",
    "priors",
    "samplers",
    "simulate",
]
