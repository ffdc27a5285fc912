"""Rewards with outliers."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from bayesbandit.adapter.history import History
from bayesbandit.core import checks
from bayesbandit.recipes.parts import feel_good, standard_normal, tempered_likelihood, theta_from


def robust(history: History, *, degrees_of_freedom: float = 3.0) -> None:
    """A Gaussian prior, and Student-t noise whose scale is learnt.

    With θ in units in which weights of about 1 explain the rewards:

        θⱼ ~ N(0, 1),   log s ~ N(log σ̂ − 1, 1),   r ~ StudentT(ν, a·θ, s)

    The log likelihood is multiplied by 2βσ̂².

    Args:
        history: The past, which `FGTS` supplies.
        degrees_of_freedom: ν. Smaller expects larger outliers.

    References:
        Lange, Little and Taylor (1989), "Robust Statistical Modeling Using the t Distribution".

    Examples:
        >>> from functools import partial
        >>> import bayesbandit as bb
        >>> policy = bb.FGTS(model=partial(bb.recipes.robust, degrees_of_freedom=1.5))
        >>> policy.model.keywords
        {'degrees_of_freedom': 1.5}
    """
    degrees_of_freedom = checks.number("degrees_of_freedom", degrees_of_freedom, above=0)
    theta = theta_from(history, standard_normal("weights", history.theta_shape))
    log_estimate = jnp.log(history.noise_variance) / 2
    # Outliers inflate σ̂, so the scale may lie far below it.
    noise = numpyro.sample("noise", dist.LogNormal(log_estimate - 1, 1))
    likelihood = dist.StudentT(degrees_of_freedom, history.predictions(theta), noise)
    tempered_likelihood(history, likelihood)
    feel_good(history, theta)
