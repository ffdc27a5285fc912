"""How far the online draws of the changing priors are from the paper's posterior, after 40 rounds.

The error is the total variation between the two distributions of the chosen arm, averaged over 20 offers.
"""

import numpy as np

import bayesbandit as bb

ROUNDS, ARMS, DIM, CHOICES = 40, 5, 3, 400
PRIORS = [
    bb.priors.Switching(switches=2, scale=0.6),
    bb.priors.Drifting(path_length=2, scale=0.6),
    bb.priors.LowRank(rank=2, tasks=4, scale=0.6),
]

rng = np.random.default_rng(0)
features = rng.normal(size=(ROUNDS + 20, ARMS, DIM))
features /= np.linalg.norm(features, axis=-1, keepdims=True)
past, offers, chosen = features[:ROUNDS], features[ROUNDS:], rng.integers(ARMS, size=ROUNDS)
rewards = past[np.arange(ROUNDS), chosen][:, 0] * np.where(np.arange(ROUNDS) < 30, 0.6, 0.2) + 0.2 * rng.normal(
    size=ROUNDS
)

print("| Prior | λ = 0 | λ = 0.05 | λ = 0.2 |\n|---|---|---|---|")
for prior in PRIORS:
    errors = []
    for feel_good in (0.0, 0.05, 0.2):
        agent = bb.Agent(bb.FGTS(prior, inverse_temperature=12.5, feel_good=feel_good, horizon=50))
        theta = agent.fit(past, chosen, rewards, task=np.arange(ROUNDS) % 4).posterior(draws=500).posterior["theta"]
        theta = theta.isel(task=0, missing_dims="ignore").values.reshape(-1, DIM)
        exact = np.eye(ARMS)[np.einsum("oad,nd->noa", offers, theta).argmax(-1)].mean(0)
        online = np.eye(ARMS)[[[agent.choose(offer, task=0).arm for offer in offers] for _ in range(CHOICES)]].mean(0)
        errors.append(f"{np.abs(online - exact).sum(1).mean() / 2:.3f}")
    print(f"| {type(prior).__name__} | {' | '.join(errors)} |", flush=True)
