"""The guard, which keeps mail among the people who were on it."""
