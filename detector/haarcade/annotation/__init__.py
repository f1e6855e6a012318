"""Annotating folders of photos and videos."""
