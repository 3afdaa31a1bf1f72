"""The error and the warning that are fairtrain's own. Pickles name this module."""


class BoundNotMetError(ValueError):
    """``fit`` found no model that meets the bound, or had too few rows to certify one."""


class FairnessWarning(UserWarning):
    """The result stands, but the data or the bound make it mean less than it seems to."""
