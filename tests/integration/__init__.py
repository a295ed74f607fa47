"""Tests of whole fits, files, commands and the documentation."""
