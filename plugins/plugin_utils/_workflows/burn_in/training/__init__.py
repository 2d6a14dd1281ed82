"""The training check: each device trains the same model alone, and the results have to agree bit for bit."""
