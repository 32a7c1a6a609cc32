"""The old place of verifiers_v1.rows."""

from vf_engine.read.formats.verifiers_v1.rows import summarise

__all__ = ["summarise"]
