"""Protocols, checks of input, and the statistics that every policy shares."""
