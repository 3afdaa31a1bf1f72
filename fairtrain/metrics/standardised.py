from ..core.standardised import Standardised

__all__ = ["Standardised"]
