"""Optimisers: arrays in, a frozen result out."""
