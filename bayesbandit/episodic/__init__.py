"""An agent that plays the episodes of a user's own world, step by step."""
