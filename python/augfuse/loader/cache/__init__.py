"""Decoding once: a source that serves the pixels of another from a store on disk."""
