"""Turning values into safe, styled lines."""
