"""All that we use of verifiers, or change in it. Nothing else imports it.

A change lasts for the rest of the process, and affects only the episodes that we play.
"""
