"""Answers in words, for people and models."""
