"""The old place of verifiers_v1.records."""

from vf_engine.read.formats.verifiers_v1.records import outcome_of, policy_of, spans_of

__all__ = ["outcome_of", "policy_of", "spans_of"]
