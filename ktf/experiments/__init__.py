"""The runner, comparing, tuning and the papers' analyses."""
