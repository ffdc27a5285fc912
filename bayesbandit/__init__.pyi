from . import envs, likelihoods, linear, posterior, priors, recipes, samplers, studies, theory
from .adapter.history import History
from .adapter.regression_model import regression
from .analysis.diagnosis import Diagnosis, diagnose
from .analysis.play_diagnosis import PlayDiagnosis
from .analysis.posterior_plot import plot_posterior
from .analysis.prediction_plot import plot_prediction
from .core.checks import InputError, SamplerError
from .core.compile_cache import use_compile_cache
from .core.component import Component
from .core.draws import Draws, DrawSettings
from .core.frozen import Frozen
from .core.observations import Correction, Observation
from .core.policy import BasePolicy, Traits
from .core.protocols import Environment, Offer, Policy, Problem, Rounds
from .data.logs.log import Log
from .data.logs.reader import read_log
from .episodic.agent import EpisodicAgent
from .likelihoods import Likelihood
from .live.agent import Agent
from .live.rounds.decisions import Decision
from .live.snapshot import Snapshot
from .model.base import Model
from .model.prior import Prior
from .offpolicy.evaluation import evaluate
from .policies import (
    DSLSVI,
    DSOFUL,
    FGLSVI,
    FGTS,
    LSW,
    PSRL,
    UCB,
    BetaTS,
    DiscountedLinUCB,
    Doubling,
    Greedy,
    LinTS,
    LinUCB,
    Nonlinear,
    PerTask,
    Restart,
    RobustLinear,
    SlidingWindowLinUCB,
    ThompsonLSVI,
    Uniform,
)
from .samplers.kernel import Kernel
from .simulation.result import Result, load_result
from .simulation.sampler_trial import compare_samplers
from .simulation.simulator import simulate

__all__ = [
    "DSLSVI",
    "DSOFUL",
    "FGLSVI",
    "FGTS",
    "LSW",
    "PSRL",
    "UCB",
    "Agent",
    "BasePolicy",
    "BetaTS",
    "Component",
    "Correction",
    "Decision",
    "Diagnosis",
    "DiscountedLinUCB",
    "Doubling",
    "DrawSettings",
    "Draws",
    "Environment",
    "EpisodicAgent",
    "Frozen",
    "Greedy",
    "History",
    "InputError",
    "Kernel",
    "Likelihood",
    "LinTS",
    "LinUCB",
    "Log",
    "Model",
    "Nonlinear",
    "Observation",
    "Offer",
    "PerTask",
    "PlayDiagnosis",
    "Policy",
    "Prior",
    "Problem",
    "Restart",
    "Result",
    "RobustLinear",
    "Rounds",
    "SamplerError",
    "SlidingWindowLinUCB",
    "Snapshot",
    "ThompsonLSVI",
    "Traits",
    "Uniform",
    "compare_samplers",
    "diagnose",
    "envs",
    "evaluate",
    "likelihoods",
    "linear",
    "load_result",
    "plot_posterior",
    "plot_prediction",
    "posterior",
    "priors",
    "read_log",
    "recipes",
    "regression",
    "samplers",
    "simulate",
    "studies",
    "theory",
    "use_compile_cache",
]
