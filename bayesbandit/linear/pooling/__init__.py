"""The answers of `Agent.predict` for a policy that states no model of its own. They run in NumPy.

A ridge and a noise that were left to the library are made for play. So the answers come from the
pooled prior on the same rounds: `traffic.py` takes out the effects of time and slot, `rewards.py`
has a likelihood for each kind of reward, and `draws.py` pools the arms.
"""
