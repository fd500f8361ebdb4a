"""Estimate a series' tone curve, orientation and duplicate views, before the cues see it."""
