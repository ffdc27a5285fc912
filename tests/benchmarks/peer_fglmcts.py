"""FGLMCTS of ctx-bandits-mcmc on the rounds in an .npz file. It runs in the peer's own environment."""

import importlib.metadata
import importlib.util
import json
import math
import resource
import sys
import time

import numpy as np
import torch

# The package's __init__ needs an experiment tracker and more; the samplers' file needs only torch.
path = importlib.metadata.distribution("ctx-bandits-mcmc").locate_file("src/MCMC.py")
spec = importlib.util.spec_from_file_location("peer", path)
peer = importlib.util.module_from_spec(spec)
spec.loader.exec_module(peer)

data = np.load(sys.argv[1])
features, means, noise = torch.tensor(data["features"], dtype=torch.float32), data["means"], data["noise"]
rounds, arms, dim = features.shape
beta = float(data["beta"])
torch.manual_seed(0)
agent = peer.FGLMCTS(
    {
        "d": dim,
        "T": rounds,
        "nb_arms": arms,
        "phi": lambda offer, _: offer,
        "eta": beta,
        "lambda": beta * float(data["feel_good"]),
        "std_prior": dim / 2,  # the weight of ‖θ‖², for N(0, I/d)
        "beta_inv": 1 / (dim * math.log(rounds)),  # it multiplies by d·log T; this leaves a temperature of 1
        "b": 1e9,
        "step_size": 0.01,
        "K": 25,
        "K_not_updated": 25,
    }
)

regret, began = 0.0, time.perf_counter()
for t in range(rounds):
    arm = int(agent.choose_arm(features[t], None))
    agent.update(arm, float(means[t, arm] + noise[t]), features[t], None)
    regret += means[t].max() - means[t, arm]
seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(json.dumps({"seconds": seconds, "regret": regret, "peak_gb": peak}))
