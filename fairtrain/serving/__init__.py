"""What a fitted model needs in production: reasons for its decisions, and a portable form."""

from .explain import reasons
from .export import to_onnx

__all__ = ["reasons", "to_onnx"]
