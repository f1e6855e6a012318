"""Vectors for Numba, aligned storage, compiler options and the cache of compiled code."""
