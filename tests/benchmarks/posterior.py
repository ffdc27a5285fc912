"""The default posterior() at round 3000 of Figure 1: its time, with compilation, and its diagnosis."""

import time

import bayesbandit as bb

policy = bb.FGTS(bb.priors.Gaussian(scale=0.1), inverse_temperature=100, feel_good=3000**-0.5)
result = bb.simulate(bb.envs.Linear(dim=100, arms=20, noise=0.2), policy, rounds=3000)
began = time.perf_counter()
data = result.posterior("FGTS")
print(f"{time.perf_counter() - began:.0f} s\n{bb.diagnose(data)}")
