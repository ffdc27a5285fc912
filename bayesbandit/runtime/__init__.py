"""Runs policies: many rounds at once with `simulate`, or one at a time with `Agent`."""
