"""The fast path: verifiers' own programs, without starting a Python for each.

The chat program runs in this process. Tool servers, and a chat program that runs the model's
commands, are forked from a process that has already done their imports.
"""
