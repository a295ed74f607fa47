"""Conversion of arrays, data frames and files to validated tables."""
