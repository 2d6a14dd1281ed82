"""The variables, one module for each role: their types, what each may hold, and what must agree.

A role's module has a dataclass `Variables`, with a field for each option of the role's argument spec. A field whose
type is `Annotated[type, rule]` passes its value through that rule (see `rules`). A function `check(settings)`, if the
module has one, refuses values that contradict each other. The class is registered as a base of `settings.Settings`.
"""
