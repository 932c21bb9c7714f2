"""The plan, its keys and cache, the steps that the rules run, and tracking."""
