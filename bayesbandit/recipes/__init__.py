"""Ready NumPyro models for `FGTS(model=...)`. Change a recipe's settings with `functools.partial`."""

from bayesbandit.recipes.hierarchical import hierarchical
from bayesbandit.recipes.logistic import logistic
from bayesbandit.recipes.robust import robust
from bayesbandit.recipes.sparse import sparse

__all__ = ["hierarchical", "logistic", "robust", "sparse"]
