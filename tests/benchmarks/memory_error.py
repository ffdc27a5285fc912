"""How far a sample of arm sets moves the posterior: FGTS() with the default memory against memory=None."""

import numpy as np

import bayesbandit as bb

ROUNDS, ARMS, DIM = 40_000, 10, 10

rng = np.random.default_rng(0)
features = rng.normal(size=(ROUNDS, ARMS, DIM))
means = features @ rng.normal(size=DIM)
past = bb.simulate(bb.envs.Arrays(features, means, noise=1), bb.LinTS()).data.squeeze()
sampled, exact = (
    bb.Agent(bb.FGTS(memory=memory)).fit(features, past.arm, past.reward).posterior().posterior["theta"]
    for memory in (4096, None)
)
shift = (sampled.mean(("chain", "draw")) - exact.mean(("chain", "draw"))) / exact.std(("chain", "draw"))
print(f"The mean moves by {float((shift**2).mean()) ** 0.5:.3f} posterior standard deviations (root mean square)")
