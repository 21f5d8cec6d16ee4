"""Findings: how they are collected in every process of a run, and how they are told."""
