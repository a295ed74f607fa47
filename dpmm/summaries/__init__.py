"""Summaries of stored draws. Nothing here runs a chain."""
