"""What an agent knows of its traffic that a policy is not told: times, slots, delays and items."""
