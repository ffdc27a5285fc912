"""The trap: a prior that is wrongly sure of the best arm, which only the feel-good term's far mode can overturn."""

import numpy as np
import numpyro
import numpyro.distributions as dist

import bayesbandit as bb

ROUNDS, SETTINGS = 2000, {"inverse_temperature": 12.5, "feel_good": 0.1}


def world(jitter=0.0, dim=2, arms=2):
    """Arms e₁ and e₂ pay 0.5 and 1. Any others are unit vectors in the other dimensions, and pay nothing."""
    rng = np.random.default_rng(0)
    others = rng.normal(size=(arms - 2, dim)) * (np.arange(dim) >= 2)
    features = np.concatenate([np.eye(2, dim), others / np.linalg.norm(others, axis=1, keepdims=True)])
    if jitter:
        features = features + jitter * rng.normal(size=(ROUNDS, arms, dim))
    return bb.envs.Arrays(features, features[..., :2] @ [0.5, 1.0], noise=0.2)


def policy(dim=2, **settings):
    return bb.FGTS(bb.priors.Gaussian(scale=[1] + [0.1] * (dim - 1)), **SETTINGS | settings)


def model(history):
    theta = numpyro.sample("theta", dist.Normal(0, np.array([1, 0.1])).to_event(1))
    beta = history.inverse_temperature
    numpyro.factor("fit", -beta * history.squared_error(theta))
    numpyro.factor("feel_good", beta * history.feel_good * history.optimism(theta))


if __name__ == "__main__":
    small, large = ({name: policy(dim, sampler=name) for name in ("mala", "exact", "auto")} for dim in (2, 50))
    users = {"auto, as a user's model": bb.FGTS(model=model, **SETTINGS)}
    rows = {
        "Fixed arms": (world(), {"λ = 0": policy(feel_good=0)} | small | users),
        "Jittered by 0.02": (world(0.02), {name: small[name] for name in ("mala", "auto")}),
        "50 dimensions, 20 arms": (world(0, 50, 20), large),
        "The same, jittered": (world(0.02, 50, 20), {"auto": large["auto"]}),
    }
    print("| World | Sampler | Mean regret | Worst run | Least share of the best arm, last 500 rounds |")
    print("|---|---|---|---|---|")
    for title, (env, policies) in rows.items():
        for name, each in policies.items():
            data = bb.simulate(env, each, rounds=ROUNDS, runs=16).data
            totals, share = data.regret.sum("round"), (data.arm[..., -500:] == 1).mean("round").min()
            print(f"| {title} | {name} | {totals.mean():.0f} | {totals.max():.0f} | {share:.2f} |", flush=True)
