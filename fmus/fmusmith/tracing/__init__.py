"""Runs a model's methods once on symbols, and assembles the program that both back ends execute."""
