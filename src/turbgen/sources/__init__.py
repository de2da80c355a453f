"""Datasets on disk: a module for each format, and beside them the rules that all share."""
