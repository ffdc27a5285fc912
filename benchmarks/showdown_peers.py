"""One agent of ctx-bandits-mcmc on the rounds in an .npz file, as its own files set it up.

    python showdown_peers.py SOURCE ROUNDS.npz CONFIGURATION

This runs in the peers' own environment. SOURCE is the unpacked source distribution, which holds
the configuration files and the neural agents.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import peers
import torch
import yaml

WHEEL_ROUNDS = 5000  # as in the study; the wheel's file has no T
NEURAL_STEPS = 50  # its script takes no more in a round, whatever the file says


def linear_agent(path, offers):
    settings = json.loads(path.read_text())
    _, arms, dim = offers.shape
    kept = ("eta", "std_prior", "step_size", "lambda", "b", "K", "K_not_updated")
    horizon = settings.get("T", WHEEL_ROUNDS)
    return peers.ctx("FGLMCTS", horizon, arms, dim, **{name: settings[name] for name in kept})


def neural_agent(path, source):
    sys.path.insert(0, str(source / "Neural"))
    from train_utils.helper import construct_agent_cls

    torch.manual_seed(0)
    settings = yaml.safe_load(path.read_text())
    agent = construct_agent_cls(settings, torch.device("cpu"))
    # Its helper does not pass these on to every agent.
    for name in ("feel_good", "fg_mode", "lambda_fg", "b_fg"):
        setattr(agent, name, settings[name])

    def update(offer, arm, reward):
        agent.receive_reward(arm, torch.from_numpy(offer[arm]), reward)
        agent.update_model(num_iter=NEURAL_STEPS)

    return lambda offer: int(agent.choose_arm(torch.from_numpy(offer))), update


def in_blocks(contexts, arms):
    """Named arms, each with the context in a block of its own."""
    return np.einsum("ab,rd->rabd", np.eye(arms), contexts).reshape(len(contexts), arms, -1)


def main(source, rounds_path, configuration):
    rounds = np.load(rounds_path)
    features, means, rewards = rounds["contexts"], rounds["means"], rounds["rewards"]
    path = Path(source, configuration)
    is_neural = path.suffix == ".yaml"
    if is_neural:  # its loader has no intercept, and gives each row the length 1
        features = features[:, :-1] / np.linalg.norm(features[:, :-1], axis=1, keepdims=True)
    if features.ndim == 2:
        features = in_blocks(features, means.shape[1])
    offers = features.astype(np.float32)
    choose, update = neural_agent(path, Path(source)) if is_neural else linear_agent(path, offers)

    began = time.perf_counter()
    regret = 0.0
    for offer, mean, reward in zip(offers, means, rewards, strict=True):
        arm = choose(offer)
        update(offer, arm, float(reward[arm]))
        regret += mean.max() - mean[arm]
    seconds = time.perf_counter() - began
    print(json.dumps({"regret": regret, "seconds": seconds, "ended": time.time()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
