"""Notices, and wording that messages share."""
