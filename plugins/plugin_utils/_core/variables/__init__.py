"""The variables, one module for each concern: their types, what each may hold, and what must agree."""
