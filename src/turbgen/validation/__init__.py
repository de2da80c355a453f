"""Measure the optical simulators against theory that shares none of their code."""
