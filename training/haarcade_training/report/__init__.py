"""Showing results: tables, charts and pages that work offline."""
