"""What moves rewards besides the arm and its context: the time, and the slot that it was shown in.

`timeline.py` keeps the sums by period and slot, and `effects.py` learns the effects from those.
Both work on arrays of NumPy and of JAX alike, so that play and `predict` share one model.
"""
