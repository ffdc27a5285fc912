from . import envs, priors, recipes, samplers
from .analysis.comparison import compare_samplers
from .analysis.diagnosis import Diagnosis, diagnose
from .core.checks import InputError, SamplerError
from .core.history import History
from .core.protocols import Environment, Offer, Policy, Problem, Rounds
from .policies import FGTS, Greedy, LinTS, LinUCB, Uniform
from .runtime.agent import Agent, Decision
from .runtime.result import Result, load_result
from .runtime.simulation import simulate

__all__ = [
    "FGTS",
    "Agent",
    "Decision",
    "Diagnosis",
    "Environment",
    "Greedy",
    "History",
    "InputError",
    "LinTS",
    "LinUCB",
    "Offer",
    "Policy",
    "Problem",
    "Result",
    "Rounds",
    "SamplerError",
    "Uniform",
    "compare_samplers",
    "diagnose",
    "envs",
    "load_result",
    "priors",
    "recipes",
    "samplers",
    "simulate",
]
