"""What an `EpisodicAgent` needs to know of a Gymnasium environment."""

import math
from typing import Any

import numpy as np

from bayesbandit.core.checks import InputError


def sizes_of(env: Any, stages: int | None, has_features: bool) -> dict[str, Any]:
    """The arguments of an agent for this environment."""
    spaces = _spaces()
    if not hasattr(env, "action_space"):
        raise InputError(
            f"env must be a Gymnasium environment, as from gymnasium.make; got {env!r:.60}"
        )
    if not isinstance(env.action_space, spaces.Discrete):
        raise InputError(f"the actions must be Discrete; this environment has {env.action_space}")
    stages = stages or getattr(env.spec, "max_episode_steps", None)
    if stages is None:
        raise InputError("this environment has no limit on its steps, so give stages=")
    sizes = {"actions": int(env.action_space.n), "stages": stages}
    if has_features:
        return sizes
    parts = _discrete_parts(env.observation_space)
    if parts is None:
        raise InputError(
            f"the observations are not discrete, but {env.observation_space!r:.80}; "
            "give features=, a function from an observation to a vector"
        )
    return sizes | {"states": math.prod(int(part.n) for part in parts)}


def state_of(env: Any, observation: Any) -> int:
    """The number of a discrete observation, or of a tuple of them."""
    parts = _discrete_parts(env.observation_space)
    if parts is None:
        raise InputError("this agent has numbered states, and the environment's are not discrete")
    places = np.ravel(observation).astype(int) - [part.start for part in parts]
    return int(np.ravel_multi_index(tuple(places), [part.n for part in parts]))


def _discrete_parts(space: Any) -> list[Any] | None:
    spaces = _spaces()
    parts = list(space) if isinstance(space, spaces.Tuple | spaces.MultiDiscrete) else [space]
    return parts if all(isinstance(part, spaces.Discrete) for part in parts) else None


def _spaces() -> Any:
    try:
        from gymnasium import spaces
    except ImportError:
        raise InputError("this needs Gymnasium: pip install 'bayesbandit[gymnasium]'") from None
    return spaces
